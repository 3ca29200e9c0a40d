"""Construction of a binder from its settings."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec

import numpy as np

from perception.binding.accumulator import EvidenceAccumulator
from perception.binding.baselines import FixedWindowFusion, fuse_by_first_modality, fuse_by_sum_rule
from perception.binding.calibrated_encoder import CalibratedEncoder
from perception.binding.circuit import Engine, Volley
from perception.binding.contracts import Binder, FusionResult, SearchState
from perception.binding.decision_rules import LifDecisionRule, NullDecisionRule
from perception.binding.encoder import SpikeEncoder
from perception.binding.membrane import Membrane
from perception.binding.paper_encoder import PaperEncoder
from perception.common.arrays import Floats, Ints
from perception.common.errors import create_missing_extra_error
from perception.pipeline.scores import MatchScores
from perception.settings.binder import BinderSettings


def create_binder(
    settings: BinderSettings,
    *,
    candidate_count: int,
    expected_modalities: Sequence[str],
    rng: np.random.Generator,
    feature_counts: Mapping[str, int] | None = None,
) -> Binder:
    """Create the binder of one track.

    The `paper` code and the sum rule normalise by `expected_modalities`, which may be empty.
    `feature_counts` gives the number of features per modality (default 1), so that the `paper` code does
    not give a modality's whole weight to its first feature to arrive.
    """
    accumulator = EvidenceAccumulator(candidate_count, settings.memory)
    counts = {modality: (feature_counts or {}).get(modality, 1) for modality in expected_modalities}
    encoder_class: type[SpikeEncoder] = PaperEncoder if settings.code == "paper" else CalibratedEncoder
    match settings.model:
        case "lif":
            return _Binder(settings, counts, accumulator, encoder_class, _LifFusion(settings, rng))
        case "lsm":
            from perception.binding.lsm import fuse_by_reservoir

            return _Binder(settings, counts, accumulator, encoder_class, fuse_by_reservoir)
        case "first":
            return _Binder(settings, counts, accumulator, CalibratedEncoder, fuse_by_first_modality)
        case "sum":
            return _Binder(settings, counts, accumulator, CalibratedEncoder, fuse_by_sum_rule)
        case "window":
            return _Binder(settings, counts, accumulator, CalibratedEncoder, FixedWindowFusion())


@dataclass(frozen=True, eq=False)
class _Binder[EncoderT: SpikeEncoder]:
    settings: BinderSettings
    expected_feature_counts: Mapping[str, int]
    accumulator: EvidenceAccumulator
    encoder_class: type[EncoderT]
    fuse: Callable[[int, EncoderT], FusionResult]

    @cached_property
    def _membrane(self) -> Membrane:
        return Membrane.from_settings(self.settings.membrane)

    def bind(self, tick: int, match_scores: Iterable[MatchScores], search_state: SearchState) -> FusionResult:
        snapshot = self.accumulator.update(tick, match_scores)
        # The result is evaluated lazily, so it must not share arrays with the caller.
        search_state = replace(
            search_state, active=search_state.active.copy(), prior=search_state.prior.copy()
        )
        encoder = self.encoder_class(
            snapshot, search_state, self.settings, self._membrane, self.expected_feature_counts
        )
        return NullDecisionRule(encoder, search_state.prior) if encoder.is_empty else self.fuse(tick, encoder)


class _LifFusion:
    """Creates LIF decision rules, and is their lazy Engine: Numba or Brian2 loads at the first simulation."""

    def __init__(self, settings: BinderSettings, rng: np.random.Generator) -> None:
        if settings.engine == "brian2" and find_spec("brian2") is None:
            raise create_missing_extra_error("brian2", "the engine brian2")
        self._settings, self._rng = settings, rng

    def __call__(self, tick: int, encoder: SpikeEncoder) -> FusionResult:
        shape = (len(encoder.snapshot.layout.modalities) + 2, len(encoder.search_state.prior))
        noise_samples = self._rng.standard_normal(shape) if self._settings.noise else np.zeros(shape)
        return LifDecisionRule(encoder, self, noise_samples)

    def simulate_volley(self, volley: Volley, noise_samples: Floats, levels_v: Floats) -> tuple[Ints, Ints]:
        return self._engine.simulate_volley(volley, noise_samples, levels_v)

    def compute_potentials(self, volley: Volley, noise_samples: Floats, after_s: Floats) -> Floats:
        return self._engine.compute_potentials(volley, noise_samples, after_s)

    @cached_property
    def _engine(self) -> Engine:
        membrane = Membrane.from_settings(self._settings.membrane)
        if self._settings.engine == "brian2":
            from perception.binding.brian_engine import BrianEngine

            return BrianEngine(membrane, self._settings.noise)
        from perception.binding.exact_engine import ExactEngine

        return ExactEngine(membrane, self._settings.noise)
