"""Synthetic captures of three easily separable gestures."""

import numpy as np

from perception.files.touches import Capture

GESTURES = ("hold", "sweep", "tap")
CELL_NAMES = [f"cell{number}" for number in range(1, 65)]


def create_counts(gesture, rng, *, duration_s=1.0, rate_hz=54.0):
    """Return int16 counts (frames, 8, 8) of a Gaussian contact that rests, sweeps or taps at about 3 Hz."""
    times_s = np.arange(round(duration_s * rate_hz))[:, None, None] / rate_hz
    phase = (times_s * rng.uniform(2.5, 3.5) + rng.random()) % 1
    row, column = np.indices((8, 8))
    centre_column = 7 * phase if gesture == "sweep" else rng.uniform(2, 5)
    force = rng.uniform(40, 90) * (phase < 0.3 if gesture == "tap" else np.ones_like(phase))
    pressure = force * np.exp(-((row - rng.uniform(2, 5)) ** 2 + (column - centre_column) ** 2) / 3)
    return np.rint(pressure + 3 + rng.normal(size=pressure.shape)).clip(0, 1023).astype(np.int16)


def create_frames(gesture, **options):
    return create_counts(gesture, np.random.default_rng(1), **options).astype(np.float32)


def create_captures(subjects, *, repeats=2, duration_s=1.0, rate_hz=54.0, seed=0):
    rng = np.random.default_rng(seed)
    return [
        Capture(
            create_counts(gesture, rng, duration_s=duration_s, rate_hz=rate_hz),
            rate_hz,
            gesture,
            subject,
            "synthetic.csv:1",
        )
        for subject in subjects
        for _ in range(repeats)
        for gesture in GESTURES
    ]


def write_captures(path, captures, *, labelled=True):
    rows = [["subject", "gesture"] * labelled + ["frame", *CELL_NAMES]]
    for capture in captures:
        labels = [capture.subject, capture.gesture] * labelled
        rows += [[*labels, number, *frame.ravel()] for number, frame in enumerate(capture.counts, start=1)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path
