"""The robot's perception stack: pathways, units and a spiking binder that recognise people and gestures."""
