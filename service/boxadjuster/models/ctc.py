"""Probabilities of texts under CTC, from only each frame's likeliest characters."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from boxadjuster.imaging.arrays import Array

BLANK = 0
_LEAST = 1e-7


class Frames(NamedTuple):
    """[..., frames, rivals] each. Characters are code points, so texts need no charset to be looked up."""

    characters: Array
    probability: Array


def path_probabilities(frames: Frames, starts: Array) -> Array:
    """Of the best path through each crop's frames, counting a runner-up too where it would only shift a letter."""
    first, second = frames.characters[..., 0], frames.characters[..., 1]
    before, after = np.empty((2, len(first)), first.dtype)
    before[1:], after[:-1] = first[:-1], first[1:]
    before[starts] = after[starts - 1] = BLANK
    dispensable = (first == before) | (first == after) | ((first == BLANK) & (before != after))
    splits_a_letter = (first == before) & (first == after)
    harmless = dispensable & ~splits_a_letter & ((second == before) | (second == after) | (second == BLANK))
    harmless |= second == first  # two classes that look alike
    each = np.minimum(frames.probability[..., 0] + harmless * frames.probability[..., 1], 1)
    return np.asarray(np.multiply.reduceat(each, starts, dtype=float))


def log_likelihoods(crops: Sequence[Frames], texts: Sequence[str]) -> Array:
    """Of each text on its crop, over all alignments. Those of like size are run together."""
    results, groups = np.zeros(len(texts)), dict[tuple[int, int, int], list[int]]()
    for index, (crop, text) in enumerate(zip(crops, texts, strict=True)):
        frames, rivals = crop.characters.shape
        groups.setdefault((frames // 50, len(text) // 16, rivals), []).append(index)
    for (longest, most, _), indices in groups.items():
        step = max(2**18 // (50 * (longest + 1) * 16 * (most + 1)), 1)
        indices.sort(key=lambda index: -len(crops[index].characters))
        for part in (indices[start : start + step] for start in range(0, len(indices), step)):
            results[part] = _forward([crops[index] for index in part], [texts[index] for index in part])
    return results


def _forward(crops: list[Frames], texts: list[str]) -> Array:
    """The crops come longest first, so those that still have a frame are always the first few."""
    states = np.full((len(texts), 2 * max(map(len, texts)) + 1), BLANK, np.int32)
    for row, text in zip(states, texts, strict=True):
        row[1 : 2 * len(text) : 2] = list(map(ord, text))
    counts = np.array([len(crop.characters) for crop in crops])
    number, crop = (counts > np.arange(counts[0])[:, None]).nonzero()
    characters, probability = (
        np.concatenate(parts)[(counts.cumsum() - counts)[crop] + number].T[..., None]  # [rival, frame of a crop, 1]
        for parts in zip(*crops, strict=True)
    )
    # A character that is not among a frame's rivals gets a share of what they leave.
    unlisted, wanted = np.minimum(probability[-1], (1 - sum(probability)) / 6).clip(_LEAST), states[crop]
    emissions = np.maximum(sum((own == wanted) * p for own, p in zip(characters, probability, strict=True)), unlisted)
    may_skip = (states[:, 2:] != states[:, :-2]).astype(float)
    reached, logarithm = np.zeros(states.shape), np.zeros(len(texts))
    reached[:, 0] = 1
    for frame, (start, stop) in enumerate(pairwise([0, *np.bincount(number).cumsum().tolist()])):
        before = (going := reached[: stop - start]).copy()
        going[:, 1:] += before[:, :-1]
        going[:, 2:] += before[:, :-2] * may_skip[: stop - start]
        going *= emissions[start:stop]
        if frame % 16 == 15:  # before it underflows
            logarithm[: stop - start] += np.log(total := going.sum(1))
            going /= total[:, None]
    rows, last = np.arange(len(texts)), 2 * np.array(list(map(len, texts)))
    ends = reached[rows, last] + reached[rows, last - 1] * (last > 0)
    return np.asarray(logarithm + np.log(np.maximum(ends, 1e-300)))
