"""Images' names, as label files give them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable


def name_parts(name: str) -> list[str]:
    text = unicodedata.normalize("NFC", name).replace("\\", "/")
    return [part for part in text.split("/") if part not in {"", ".", ".."}] or [""]


def telling_depths(names: Iterable[str]) -> dict[str, int]:
    """For each name that ends as another does, how many of its last parts tell it from all the others."""
    depths, alike, depth = dict[str, int](), {name: tuple(name_parts(name)) for name in names}, 1
    while alike:
        endings = Counter(parts[-depth:] for parts in set(alike.values()))
        alike = {name: parts for name, parts in alike.items() if endings[parts[-depth:]] > 1 and len(parts) > depth}
        depth += 1
        depths |= dict.fromkeys(alike, depth)
    return depths
