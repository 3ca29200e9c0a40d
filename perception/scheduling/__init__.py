"""The scheduler, the top-down search policy and the per-track session."""
