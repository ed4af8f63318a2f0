"""Random numbers that the package draws for itself."""

import zlib

import numpy as np

from spherelearn.runtime.arrays import Seed


def own_stream(purpose: str, seed: Seed = 0) -> np.random.Generator:
    """A repeatable stream for one `purpose`, unrelated to any that a user makes from a seed.

    Data simulated from ``default_rng(0)`` and then sampled by the same numbers would have their
    labels or positions decide which rows are drawn. A generator is used as it is.
    """
    if not isinstance(seed, int | np.integer):
        return np.random.default_rng(seed)
    key = (zlib.crc32(b"spherelearn"), zlib.crc32(purpose.encode()))
    return np.random.default_rng(np.random.SeedSequence(int(seed), spawn_key=key))
