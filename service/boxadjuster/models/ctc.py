"""Probabilities of texts under CTC, from only each frame's likeliest characters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boxadjuster.imaging.arrays import Array

BLANK = 0
_LEAST = 1e-7


class Frames(NamedTuple):
    """[..., frames, rivals] each. Characters are code points, so texts need no charset to be looked up."""

    characters: Array
    probability: Array


def path_probability(frames: Frames) -> Array:
    """Of each of a batch's best paths, counting a frame's runner-up too where it would only shift a letter."""
    first, second = frames.characters[..., 0], frames.characters[..., 1]
    padded = np.full((len(first), first.shape[1] + 2), BLANK)
    padded[:, 1:-1] = first
    before, after = padded[:, :-2], padded[:, 2:]
    dispensable = (first == before) | (first == after) | ((first == BLANK) & (before != after))
    splits_a_letter = (first == before) & (first == after)
    harmless = dispensable & ~splits_a_letter & ((second == before) | (second == after) | (second == BLANK))
    harmless |= second == first  # two classes that look alike
    return np.asarray(np.minimum(frames.probability[..., 0] + harmless * frames.probability[..., 1], 1).prod(1, float))


def log_likelihoods(crops: Sequence[Frames], texts: Sequence[str]) -> Array:
    """Of each text on its crop, over all alignments. Those of like size are run together."""
    results, groups = np.zeros(len(texts)), dict[tuple[tuple[int, ...], int], list[int]]()
    for index, (crop, text) in enumerate(zip(crops, texts, strict=True)):
        groups.setdefault((crop.characters.shape, len(text) // 16), []).append(index)
    for ((frames, _), longest), indices in groups.items():
        step = max(2**18 // (frames * 16 * (longest + 1)), 1)
        for part in (indices[start : start + step] for start in range(0, len(indices), step)):
            batch = Frames(*map(np.stack, zip(*(crops[index] for index in part), strict=True)))
            results[part] = _forward(batch, [texts[index] for index in part])
    return results


def _forward(frames: Frames, texts: list[str]) -> Array:
    states = np.full((len(texts), 2 * max(map(len, texts)) + 1), BLANK)
    for row, text in zip(states, texts, strict=True):
        row[1 : 2 * len(text) : 2] = list(map(ord, text))
    characters, probability = (part.swapaxes(0, 1)[..., None] for part in frames)  # [frame, batch, rival, 1]
    # A character that is not among a frame's rivals gets a share of what they leave.
    unlisted = np.minimum(probability[:, :, -1], (1 - probability.sum(2)) / 6).clip(_LEAST)
    emissions = np.maximum(((characters == states[:, None]) * probability).sum(2), unlisted)
    may_skip = (states[:, 2:] != states[:, :-2]).astype(float)
    reached, logarithm = np.zeros(states.shape), np.zeros(len(texts))
    reached[:, 0] = 1
    for number, emission in enumerate(emissions):
        before, reached = reached, reached.copy()
        reached[:, 1:] += before[:, :-1]
        reached[:, 2:] += before[:, :-2] * may_skip
        reached *= emission
        if number % 16 == 15:  # before it underflows
            logarithm += np.log(total := reached.sum(1))
            reached /= total[:, None]
    ends = [row[max(2 * len(text) - 1, 0) : 2 * len(text) + 1].sum() for row, text in zip(reached, texts, strict=True)]
    return np.asarray(logarithm + np.log(np.maximum(ends, 1e-300)))
