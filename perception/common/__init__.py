"""Errors, array types, versioned storage, migrations and configuration loading."""
