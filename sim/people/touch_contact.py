"""The contact model of touch gestures: Gaussian patches with periodic motion and force."""

import math
from dataclasses import dataclass

import numpy as np

from perception.common.arrays import Floats
from sim.people.population import Person


@dataclass(frozen=True)
class GestureParameters:
    """Lengths are in sensor cells. `force` is the reading under a patch on the uncovered skin, in counts."""

    force: float
    frequency_hz: float
    patch_count: int
    patch_cells: float
    amplitude_cells: float = 0.0
    """Half of the peak-to-peak displacement."""
    duty_cycle: float = 1.0
    """The fraction of a cycle in contact. Below 1, the hand lifts for the return stroke."""
    phase_sd: float = 0.0
    """The SD of the phase between fingers, in cycles."""
    drift_cells: float = 0.4


@dataclass(frozen=True, eq=False)
class Contacts:
    """Each patch's `force` (frames, patches), and `position_cells` (frames, patches, 2) from the centre."""

    force: Floats
    position_cells: Floats
    patch_cells: float


# The forces approximately reproduce the median peak readings of the HAART captures.
_GESTURE_PARAMETERS = {
    "constant": GestureParameters(19, 0.2, 3, 1.3, drift_cells=0.03),
    "notouch": GestureParameters(0, 1, 1, 1),
    "pat": GestureParameters(16, 2.3, 3, 1.3, amplitude_cells=0.1, duty_cycle=0.35),
    "rub": GestureParameters(11, 1.6, 3, 1.0, amplitude_cells=1.4),
    "scratch": GestureParameters(100, 3.0, 4, 0.4, amplitude_cells=1.0, duty_cycle=0.7, phase_sd=0.08),
    "stroke": GestureParameters(12, 0.9, 3, 1.2, amplitude_cells=2.6, duty_cycle=0.6),
    "tickle": GestureParameters(
        30, 3.6, 4, 0.4, amplitude_cells=0.6, duty_cycle=0.6, phase_sd=0.25, drift_cells=0.7
    ),
}
# The between-person SD of the logarithm of each parameter, except `patch_count`.
_LOG_SD = np.array([0.5, 0.3, 0.22, 0.35, 0.25, 0.9, 0.5])
_REPETITION_SD_RATIO = 0.4  # within-person SD divided by between-person SD
_FINGER_SPACING_CELLS = 0.9
_DRIFT_RANGE_HZ = (0.1, 0.9)
_HEADING_SD_RAD = 0.5


class HandModel:
    """One repetition of a gesture by one person, as a function of time."""

    def __init__(
        self, person: Person, gesture: str, rng: np.random.Generator, *, style_spread: float
    ) -> None:
        person_rng, nominal = person.create_rng(f"touch {gesture}"), _GESTURE_PARAMETERS[gesture]
        person_z = style_spread * person_rng.normal(size=len(_LOG_SD))
        factors = np.exp(_LOG_SD * (person_z + _REPETITION_SD_RATIO * rng.normal(size=len(_LOG_SD))))
        force, frequency, patch_size, amplitude, duty_cycle, phase_sd, drift = factors.tolist()
        patch_count = nominal.patch_count
        self._parameters = GestureParameters(
            nominal.force * force,
            nominal.frequency_hz * frequency,
            patch_count,
            nominal.patch_cells * patch_size,
            nominal.amplitude_cells * amplitude,
            min(nominal.duty_cycle * duty_cycle, 0.95) if nominal.duty_cycle < 1 else 1.0,
            nominal.phase_sd * phase_sd,
            nominal.drift_cells * drift,
        )
        heading = _HEADING_SD_RAD * (style_spread * person_rng.normal() + _REPETITION_SD_RATIO * rng.normal())
        self._direction = np.array([math.cos(heading), math.sin(heading)])
        lateral_cells = (np.arange(patch_count) - (patch_count - 1) / 2) * _FINGER_SPACING_CELLS
        self._origin_cells = rng.normal(0, 0.7, 2) + np.outer(lateral_cells, self._direction[::-1] * (-1, 1))
        self._origin_cells += rng.normal(0, 0.25, self._origin_cells.shape)
        self._initial_phase = rng.random() + self._parameters.phase_sd * rng.normal(size=patch_count)
        # Time, force, x, y and each finger's phase drift as sums of three sinusoids, with unit variance.
        self._drift_hz = rng.uniform(*_DRIFT_RANGE_HZ, (4 + patch_count, 3))
        self._drift_phase = rng.random(self._drift_hz.shape)

    def compute_contacts(self, times_s: Floats) -> Contacts:
        """Compute the contact patches at `times_s` (frames,)."""
        parameters = self._parameters
        sinusoids = np.sin(math.tau * (times_s[:, None, None] * self._drift_hz + self._drift_phase))
        drifts = sinusoids.sum(axis=2) * math.sqrt(2 / 3)
        time_drift, force_drift, position_drift, phase_drift = np.split(drifts, [1, 2, 4], axis=1)
        cycles = parameters.frequency_hz * (times_s[:, None] + 0.04 * time_drift)
        phase = (self._initial_phase + cycles + parameters.phase_sd * phase_drift) % 1
        if parameters.duty_cycle < 1:
            progress = np.minimum(phase / parameters.duty_cycle, 1)
            envelope, displacement = np.sqrt(np.sin(math.pi * progress)), 2 * progress - 1
        else:
            displacement = np.sin(math.tau * phase)
            # The force is greater on the forward stroke.
            envelope = 1 + 0.3 * min(parameters.amplitude_cells, 1) * np.cos(math.tau * phase)
        centre_cells = self._origin_cells + parameters.drift_cells * position_drift[:, None]
        position_cells = centre_cells + parameters.amplitude_cells * displacement[..., None] * self._direction
        log_force_sd = 0.05 + 0.3 * min(parameters.drift_cells, 1)
        force = parameters.force * envelope * np.exp(log_force_sd * force_drift)
        return Contacts(force, position_cells, parameters.patch_cells)
