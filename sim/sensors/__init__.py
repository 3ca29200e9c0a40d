"""Sensor models, which convert a scene to raw observations."""
