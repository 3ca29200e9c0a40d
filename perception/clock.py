"""Time as integer ticks, so that the order of events never depends on rounding."""

TICKS_PER_SECOND = 10_000  # 0.1 ms, the time step of CSIM, the paper's simulator


def to_ticks(seconds: float) -> int:
    """Convert seconds to the nearest number of ticks of 0.1 ms."""
    return round(seconds * TICKS_PER_SECOND)


def to_seconds(ticks: int) -> float:
    """Convert ticks of 0.1 ms to seconds."""
    return ticks / TICKS_PER_SECOND
