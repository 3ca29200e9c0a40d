import numpy as np
import pytest

from perception.touch.temporal_features import compute_temporal_features
from tests.perception.touch.factories import create_frames

FRAMES = create_frames("sweep", duration_s=3)


@pytest.mark.parametrize(
    "transformed", [np.rot90(FRAMES, axes=(1, 2)), FRAMES[:, ::-1]], ids=["rotation", "reflection"]
)
def test_features_are_invariant_to_rotation_and_reflection(transformed):
    expected = compute_temporal_features(FRAMES.reshape(-1, 64))
    np.testing.assert_allclose(compute_temporal_features(transformed.reshape(-1, 64)), expected, atol=0.01)
