"""Models of synthetic people, and the mapping from simulated people to real recordings."""
