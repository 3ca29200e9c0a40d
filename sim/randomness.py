"""Keyed random number streams, so that changing one part of a run does not affect the draws of another."""

import hashlib

import numpy as np


def create_rng(*key: int | str) -> np.random.Generator:
    """Create the generator for a key such as `(seed, trial, "camera")`.

    The key is hashed into the seed, so renaming any part of it changes every draw and the baselines.
    """
    digest = hashlib.blake2b("\0".join(map(str, key)).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest, "little"))
