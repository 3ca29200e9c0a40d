"""The constants of a leaky integrate-and-fire (LIF) membrane, and quantities derived from them."""

import math
from typing import NamedTuple, Self

from perception.clock import to_seconds
from perception.settings.binder import MembraneSettings

STEP_S = to_seconds(1)


class Membrane(NamedTuple):
    """tau dV/dt = -V + R I, where an input spike of weight W adds W exp(-t / synapse) to I."""

    resistance_ohm: float
    tau_s: float
    synapse_s: float

    @classmethod
    def from_settings(cls, settings: MembraneSettings) -> Self:
        return cls(settings.resistance, settings.resistance * settings.capacitance, settings.synapse)

    @property
    def spike_gain_ohm(self) -> float:
        """Final volts per ampere of spike weight on a non-leaky membrane, as in the last stage."""
        return self.resistance_ohm * self.synapse_s / self.tau_s

    def compute_noise_v(self, noise_a: float) -> float:
        """Return the stationary SD of V under a current of SD `noise_a` that is resampled at every step."""
        return self.resistance_ohm * noise_a * math.sqrt(math.tanh(STEP_S / (2 * self.tau_s)))

    def compute_peak_v(self, weight_a: float, v_init: float) -> float:
        """Return the maximum of V after one input spike at t = 0."""
        amplitude_v = self.resistance_ohm * weight_a * self.synapse_s / (self.tau_s - self.synapse_s)
        ratio = self.synapse_s / self.tau_s
        decay_at_peak = min(1.0, ratio * (v_init + amplitude_v) / amplitude_v) ** (1 / (1 - ratio))
        return float((v_init + amplitude_v) * decay_at_peak**ratio - amplitude_v * decay_at_peak)
