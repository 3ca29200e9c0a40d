"""Reports of the twin: trial explorer, animation, sweeps, tuning and claims."""
