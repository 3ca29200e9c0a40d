"""Identification metrics: ranks, rates, latencies and their confidence intervals."""

from perception.metrics.ranking import cmc, compute_ranks

__all__ = ["cmc", "compute_ranks"]
