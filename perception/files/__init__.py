"""Readers of photo, audio, skeleton and touch files, and of data set directories."""
