"""The simulated world: building, scripted people, robot navigation and the episode's event loop."""
