"""Training, storage and evaluation of touch models."""
