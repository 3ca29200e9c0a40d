"""Hypothesis strategies for timelines of evidence."""

from collections.abc import Mapping, Sequence

from hypothesis import strategies as st

from perception.clock import to_seconds, to_ticks
from perception.common.errors import InputError
from perception.common.labels import UNKNOWN
from perception.testing.timeline import MODALITIES, Evidence, Timeline

type Drawable[T] = T | st.SearchStrategy[T]
type PerModality[T] = Drawable[T] | Mapping[str, Drawable[T]]

_CANDIDATE_COUNTS = st.integers(1, 8)
_OBSERVATION_COUNTS = st.integers(1, 3)
_TIMES_S = st.floats(0, 3)
_STRENGTHS = st.floats(0, 10)
_SCORE_DECIMALS = 3  # keeps falsifying examples readable


def timelines(
    *,
    candidate_count: Drawable[int] = _CANDIDATE_COUNTS,
    stranger: Drawable[bool] = False,
    modalities: Drawable[Sequence[str]] = ("face", "body", "voice"),
    observation_count: PerModality[int] = _OBSERVATION_COUNTS,
    time_s: PerModality[float] = _TIMES_S,
    strength: PerModality[float] = _STRENGTHS,
    noise: PerModality[float] = 0.0,
    room: Drawable[bool] = False,
    feature_count: Drawable[int] = 1,
) -> st.SearchStrategy[Timeline]:
    """Return a strategy that generates timelines.

    An observation scores the subject `+strength` and all other candidates `-strength`, plus noise. Every
    parameter takes a value or a strategy. `observation_count`, `time_s`, `strength` and `noise` also take a
    mapping from modality to either; a modality that the mapping omits keeps the default.

    Parameters
    ----------
    candidate_count : int, default=integers(1, 8)
        Size of the gallery.
    stranger : bool, default=False
        Whether the subject is not enrolled, so that all candidates score `-strength`.
    modalities : sequence of str, default=("face", "body", "voice")
        The modalities that produce evidence.
    observation_count : int, default=integers(1, 3)
        Number of observations, drawn per feature of a modality. It may be 0.
    time_s : float, default=floats(0, 3)
        Time from the onset, drawn per observation and rounded to 0.1 ms.
    strength : float, default=floats(0, 10)
        Log-likelihood ratio in nats, drawn per observation.
    noise : float, default=0.0
        Bound in nats on the error added to every score. Above `strength`, an observation can favour the
        wrong candidate. Scores are rounded to 0.001.
    room : bool, default=False
        Whether a room's code is read at the onset. Its residents are any non-empty set of candidates, which
        need not include the subject.
    feature_count : int, default=1
        Number of features per modality.

    Returns
    -------
    SearchStrategy of Timeline

    Raises
    ------
    InputError
        If a modality is unknown or a value is out of range. Values are checked when they are drawn.
    """

    @st.composite
    def draw_timeline(draw: st.DrawFn) -> Timeline:
        def draw_value[T](parameter: Drawable[T]) -> T:
            return draw(parameter) if isinstance(parameter, st.SearchStrategy) else parameter

        def draw_for_modality[T](parameter: PerModality[T], modality: str, default: Drawable[T]) -> T:
            if isinstance(parameter, Mapping):
                return draw_value(parameter.get(modality, default))
            return draw_value(parameter)

        def draw_evidence(modality: str, feature: int) -> Evidence:
            arrival_s = to_seconds(to_ticks(draw_for_modality(time_s, modality, _TIMES_S)))
            llr = draw_for_modality(strength, modality, _STRENGTHS)
            bound = draw_for_modality(noise, modality, 0.0)
            if not bound >= 0:
                raise InputError(f"noise must be non-negative, got {bound}")
            errors = [draw(st.floats(-bound, bound)) if bound else 0.0 for _ in range(gallery_size)]
            scores = [(llr if index == subject else -llr) + error for index, error in enumerate(errors)]
            return Evidence(arrival_s, modality, [round(score, _SCORE_DECIMALS) for score in scores], feature)

        gallery_size, features_per_modality = draw_value(candidate_count), draw_value(feature_count)
        if gallery_size < 1:
            raise InputError(f"candidate_count must be at least 1, got {gallery_size}")
        candidates = st.integers(0, gallery_size - 1)
        subject = UNKNOWN if draw_value(stranger) else draw(candidates)
        residents = sorted(draw(st.sets(candidates, min_size=1))) if draw_value(room) else []
        evidence = [
            draw_evidence(modality, feature)
            for modality in draw_value(modalities)
            for feature in range(features_per_modality)
            for _ in range(draw_for_modality(observation_count, modality, _OBSERVATION_COUNTS))
        ]
        return Timeline(gallery_size, subject, evidence, residents, features_per_modality)

    if isinstance(modalities, str):
        raise InputError(f"modalities must be a sequence of names, such as [{modalities!r}], got a string")
    parameters = {
        "observation_count": observation_count,
        "time_s": time_s,
        "strength": strength,
        "noise": noise,
    }
    for name, parameter in parameters.items():
        if isinstance(parameter, Mapping) and not parameter.keys() <= set(MODALITIES):
            raise InputError(
                f"the keys of {name} must be among {', '.join(MODALITIES)}, got {list(parameter)}"
            )
    return draw_timeline()
