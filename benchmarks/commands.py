"""Wall time of a command as a user runs it, and the peak memory of its largest process."""

import subprocess
import sys
from dataclasses import dataclass

# A child inherits its parent's peak RSS, so a minimal launcher spawns it. The peak also covers its workers.
_LAUNCHER = """
import os, sys, time
start_s = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start_s, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True, order=True)
class Measurement:
    """Ordered by wall time."""

    elapsed_s: float
    peak_memory_mb: float
    stdout: str


def measure_command(*arguments: object, repeats: int = 1, expected_exit_code: int = 0) -> Measurement:
    """Return the fastest of `repeats` runs of `python -m ARGUMENTS`."""
    return min(_measure_once(arguments, expected_exit_code) for _ in range(repeats))


def _measure_once(arguments: tuple[object, ...], expected_exit_code: int) -> Measurement:
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, "-m", *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode != expected_exit_code:
        sys.exit(f"{arguments} exited with {process.returncode}:\n{process.stderr}")
    elapsed_s, peak_memory_kb = map(float, process.stderr.split()[-2:])
    return Measurement(elapsed_s, peak_memory_kb / 1024, process.stdout)


def print_row(label: str, measurement: Measurement, remark: str = "") -> None:
    print(
        f"| {label} | {measurement.elapsed_s:.2f} | {measurement.peak_memory_mb:.0f} | {remark} |", flush=True
    )
