"""`python -m sim`, with one module per command. Commands import lazily, so that `--help` is fast."""
