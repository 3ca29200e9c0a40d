import numpy as np

from perception.touch.frame_features import compute_frame_features
from tests.perception.touch.factories import create_frames


def compute_mean_flow(gesture):
    counts = create_frames(gesture, duration_s=4).reshape(-1, 64)
    sqrt_counts = np.sqrt(counts + 1)
    features = compute_frame_features(counts, sqrt_counts - sqrt_counts.mean(axis=0), counts.min(axis=0))
    return features.flow_major.mean()


def test_mean_flow_is_positive_for_sweep_and_near_zero_for_tap():
    assert compute_mean_flow("sweep") > 10 * abs(compute_mean_flow("tap"))
