"""Open-loop runners: enrol the population, record an episode's scores, and replay them."""
