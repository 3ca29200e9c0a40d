"""Tracking of faces, bodies and speakers in sensor messages. It knows nothing about the gallery."""
