"""A seeded split of images into training and validation."""

import hashlib
import os
from collections.abc import Iterable

from boxadjuster_client import InputError


def split(names: Iterable[str], share: float, seed: int) -> dict[str, str]:
    """Each image's part, `train` or `val`. Neither is empty.

    Images are ranked by a hash of their name, so adding some moves only the few that lie at the cut.
    """
    ranked = sorted(set(names), key=lambda name: hashlib.sha256(b"%d/" % seed + os.fsencode(name)).digest())
    if len(ranked) < 2:
        raise InputError(f"--val needs at least two labelled images to split, not {len(ranked)}")
    held_out = min(max(round(share * len(ranked)), 1), len(ranked) - 1)
    return {name: "val" if rank < held_out else "train" for rank, name in enumerate(ranked)}
