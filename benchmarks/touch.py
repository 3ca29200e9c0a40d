"""Speed of the default touch method: training on HAART, and classifying 8 s compared with `cnn3d`.

python -m benchmarks.touch
"""

import statistics
import time

from threadpoolctl import threadpool_limits

from benchmarks.protocol import get_data_directory
from perception.evaluation.touch.training import Trainer, TrainingConfig
from perception.files.touches import read_captures
from perception.touch.networks.settings import NetworkSettings

BATCH_SIZE = 20


def main() -> None:
    import torch

    torch.set_num_threads(1)
    start_s = time.perf_counter()
    captures = list(read_captures(get_data_directory() / "touch_haart"))
    models = {"adaptive": Trainer(captures, TrainingConfig()).fit()}
    print(f"Reading and training on {len(captures)} captures: {time.perf_counter() - start_s:.0f} s")

    # Inference time does not depend on the weights, so one epoch is enough.
    models["cnn3d"] = Trainer(captures[:20], TrainingConfig(NetworkSettings(method="cnn3d"), epochs=1)).fit()
    cpu_times_s: dict[str, list[float]] = {method: [] for method in models}
    for offset in range(0, 200, BATCH_SIZE):  # Interleaved, so that system load affects both equally.
        for method, model in models.items():
            start_s = time.process_time()
            for capture in captures[offset : offset + BATCH_SIZE]:
                model.predict_probabilities(capture.to_observation())
            cpu_times_s[method].append((time.process_time() - start_s) / BATCH_SIZE)
    adaptive_s, cnn3d_s = map(statistics.median, cpu_times_s.values())
    print(f"An 8 s capture: adaptive {adaptive_s * 1e3:.1f} ms, cnn3d {cnn3d_s * 1e3:.1f} ms")
    print(f"The default is {cnn3d_s / adaptive_s:.1f} times as fast")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
