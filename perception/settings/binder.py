"""Binder settings. The defaults are those of the `adaptive` preset, with the paper's membrane constants."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from perception.common.config.fields import Amperes, Fraction, Number, Seconds, Section, Volts

_Weight = Annotated[Amperes, Field(ge=1e-9, le=1e-3)]
_Factor = Annotated[Number, Field(ge=0, le=100)]


class _ModalityWeights(Section):
    def get_weight(self, modality: str) -> float:
        weight: float = getattr(self, modality if modality in ("face", "body", "voice") else "other")
        return weight


class BranchWeights(_ModalityWeights):
    """The current that a modality's first-stage neuron injects into the last stage."""

    face: _Weight = 4.5e-6
    """Weight of the face neuron (the paper's F)."""
    body: _Weight = 3e-6
    """Weight of the body neuron (B)."""
    voice: _Weight = 2e-6
    """Weight of the voice neuron (V)."""
    other: _Weight = 2e-6
    """Weight of the neuron of any other modality."""


class FusionWeights(_ModalityWeights):
    """The coefficients of the modalities' log-likelihood ratios in logistic fusion."""

    face: _Factor = 1.0
    """Coefficient of the face."""
    body: _Factor = 1.0
    """Coefficient of the body."""
    voice: _Factor = 1.0
    """Coefficient of the voice."""
    other: _Factor = 1.0
    """Coefficient of any other modality."""


class MembraneSettings(Section):
    """The first-stage LIF neuron. The last stage has the same synapse and capacitance."""

    resistance: Annotated[Number, Field(ge=1e4, le=1e9)] = 1e6
    """Membrane resistance Rm, in ohms."""
    capacitance: Annotated[Number, Field(ge=1e-10, le=1e-5)] = 5e-8
    """Membrane capacitance Cm, in farads."""
    synapse: Annotated[Seconds, Field(ge=5e-4, le=0.01)] = 0.003
    """Decay time constant of the synaptic current."""
    weight: _Weight = 1.5e-6
    """Initial current of an input spike."""
    v_init: Annotated[Volts, Field(ge=0, le=1)] = 0.08
    """Potential at the start of a volley, for the `paper` code."""

    @model_validator(mode="after")
    def _check_constants(self) -> Self:
        if self.resistance * self.capacitance < 2 * self.synapse:
            raise ValueError(
                f"resistance * capacitance must be at least 2 * synapse ({2 * self.synapse:g} s), "
                f"got {self.resistance * self.capacitance:g} s"
            )
        if self.resistance * self.weight < 2 * self.v_init:
            raise ValueError(
                f"resistance * weight must be at least 2 * v_init ({2 * self.v_init:g} V), "
                f"got {self.resistance * self.weight:g} V"
            )
        return self


class BinderSettings(Section):
    """How match scores are fused into a decision."""

    model: Literal["lif", "lsm", "first", "sum", "window"] = "lif"
    """`lif`, two stages of integrate-and-fire neurons, or `lsm`, a liquid state machine. The others are
    baselines: the `first` modality above the threshold, the `sum` rule, and logistic fusion after a
    `window`."""
    code: Literal["paper", "calibrated"] = "calibrated"
    """Score-to-spike encoding for `lif` and `lsm`: by the margin below the best score, as in the `paper`, or
    as `calibrated` log-likelihood ratios, with a neuron for "unknown"."""
    engine: Literal["exact", "brian2"] = "exact"
    """Simulator for `lif`: the `exact` event-driven engine, or `brian2` (an extra, and far slower)."""
    threshold: Fraction = 0.95
    """Higher is stricter. For `calibrated`, 1 minus the accepted risk of a wrong name; for `paper`, a
    fraction of the maximum drive of the expected modalities."""
    stream_stranger_weight: Annotated[Number, Field(ge=1, le=1000)] = 5.0
    """On a stream, the factor on a stranger's probability when `calibrated` tests a name, because a stranger
    has a chance at every fusion. With the default threshold it bounds the FPIR at about 1 %."""
    floor: Fraction = 0.6
    """Fraction of the threshold that remains at full relaxation. With `calibrated`, relaxation raises the
    risk of confusing shortlisted candidates, but not the risk of naming anybody else."""
    memory: Annotated[Seconds, Field(ge=0.01, le=86400)] = 20.0
    """Time constant with which evidence decays after its latest observation."""
    noise: Annotated[Amperes, Field(ge=0, le=1e-6)] = 0.0
    """SD of the noise current of every `lif` neuron, resampled every 0.1 ms. The paper uses 50 nA."""
    weights: BranchWeights = Field(default_factory=BranchWeights)
    """Weights of the modalities, for the `paper` code."""
    spike_window: Annotated[Seconds, Field(ge=0.01, le=1)] = 0.15
    """Duration of the window that contains a volley's input spikes."""
    span: Annotated[Number, Field(ge=1, le=200)] = 30.0
    """Margin below the best score, in nats, that maps to the end of the spike window."""
    membrane: MembraneSettings = Field(default_factory=MembraneSettings)
    """Constants of the `lif` neurons."""
    recency: Annotated[Fraction, Field(gt=0)] = 0.8
    """For `lsm`, the weight of a segment relative to the next newer one."""
    wait: Annotated[Seconds, Field(ge=0, le=3600)] = 2.0
    """For `window`, the time from the first evidence to the decision."""
    fusion: FusionWeights = Field(default_factory=FusionWeights)
    """For `window`, the coefficients of the modalities."""

    @model_validator(mode="after")
    def _check_engine(self) -> Self:
        if self.engine == "brian2" and self.model != "lif":
            raise ValueError(f"engine 'brian2' requires model 'lif', got '{self.model}'")
        return self
