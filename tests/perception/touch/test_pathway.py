import numpy as np
import pytest

from perception.common.errors import InputError
from perception.observations import Pressure
from perception.touch.pathway import MomentsPathway, SummaryPathway
from tests.perception.touch.factories import create_frames


def extract_final_values(pathway, chunks, rate_hz=54):
    extractions = [pathway.extract(Pressure(chunk, rate_hz), pathway.produces) for chunk in chunks]
    return [features for extraction in extractions for features in extraction.features][-1].values


@pytest.mark.parametrize(("duration_s", "rate_hz"), [(2, 54), (2, 135), (2, 20), (19, 54)])
def test_features_are_independent_of_chunking(duration_s, rate_hz):
    frames = create_frames("sweep", duration_s=duration_s, rate_hz=rate_hz)
    chunks = np.split(frames, [0, 1, 2, 19, 31, 432, 500, 900])
    expected = extract_final_values(MomentsPathway(), [frames], rate_hz)
    actual = extract_final_values(MomentsPathway(), chunks, rate_hz)
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)
    assert expected[0] == pytest.approx(min(duration_s, 8))


def test_features_of_long_touch_are_mean_over_windows():
    windows = [create_frames(gesture, duration_s=8) for gesture in ("tap", "hold")]
    expected = np.mean([extract_final_values(SummaryPathway(), [window]) for window in windows], axis=0)
    np.testing.assert_allclose(extract_final_values(SummaryPathway(), windows), expected, atol=1e-5)


@pytest.mark.parametrize("pathway_class", [SummaryPathway, MomentsPathway])
@pytest.mark.parametrize("frame_count", [1, 9, 432])
@pytest.mark.parametrize("level", [0, 1023])
def test_zero_or_saturated_input_gives_finite_features(pathway_class, frame_count, level):
    assert np.isfinite(extract_final_values(pathway_class(), [np.full((frame_count, 8, 8), level)])).all()


@pytest.mark.parametrize(
    ("frames", "rate_hz", "message"),
    [
        (np.zeros((9, 64)), 54, r"pressure frames must have shape .* got \(9, 64\)"),
        (np.full((9, 8, 8), np.nan), 54, "pressure frames must be finite, got nan"),
        (np.zeros((9, 8, 8)), 0, "pressure rate_hz must be .* got 0"),
    ],
)
def test_rejects_invalid_observation(frames, rate_hz, message):
    with pytest.raises(InputError, match=message):
        extract_final_values(SummaryPathway(), [frames], rate_hz)


def test_enrolment_augments_only_touches_of_at_least_two_seconds():
    short_samples, long_samples = (
        MomentsPathway().enrol([Pressure(create_frames("tap", duration_s=duration_s), 54)])
        for duration_s in (1, 2)
    )
    assert [round(sample.values[0] * 54) for sample in short_samples] == [14, 27, 54]
    assert [sample.quality < 1 for sample in long_samples] == [False] * 4 + [True] * 8
