"""Binders: fusion of match scores over time and across modalities into a decision."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from perception.binding.neuron import first_spike_times

__all__ = ["first_spike_times"]


def __getattr__(name: str) -> object:
    """Import the LIF kernel on first use, because Numba is slow to load."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from perception.binding.neuron import first_spike_times

    return first_spike_times
