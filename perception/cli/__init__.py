"""The `python -m perception` command line, one module per command."""
