"""Studies: trial design, scoring, executors, the cache, sweeps, tuning and regression gates."""
