"""Independent random streams for each repeat."""

from typing import NamedTuple

from numpy.random import SeedSequence


class Seeds(NamedTuple):
    split: int
    fit: int
    control: int


def spawn_seeds(seed: int, repeats: int) -> list[Seeds]:
    """Neighbouring seeds share nothing, and more repeats only add to the end of the list."""
    # 31 bits, because LightGBM and others take a signed 32-bit seed.
    states = (child.generate_state(3) >> 1 for child in SeedSequence(seed).spawn(repeats))
    return [Seeds(*state.tolist()) for state in states]
