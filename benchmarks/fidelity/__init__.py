"""Per-modality comparisons of recognition accuracy on synthetic and real data."""
