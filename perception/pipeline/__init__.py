"""Pathways and units, built from a specification and connected by feature name."""
