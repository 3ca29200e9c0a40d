"""Loading, merging and validation of YAML configuration files."""
