"""The robot's mobile base and range sensors, and the PyBullet client."""
