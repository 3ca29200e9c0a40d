"""Probe sets, touch training and cross-validation, and profiling."""
