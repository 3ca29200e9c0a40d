"""The outputs of the `track` command. `result` and `terminal` do not import the libraries of the others."""
