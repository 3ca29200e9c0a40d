"""Normalisation and comparison of people's names."""

import unicodedata


def normalise_name(name: str) -> str:
    """Return the displayed form of `name`: Unicode NFC, trimmed, with each run of whitespace as one space."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def compute_name_key(name: str) -> str:
    """Return a key that is equal for names that differ only in case, whitespace or Unicode normal form."""
    # Case folding does not preserve a normal form, so decompose before it and compose after it.
    return normalise_name(unicodedata.normalize("NFD", name).casefold())
