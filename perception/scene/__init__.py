"""Recognition of everybody in a stream of sensor messages."""
