"""The swaps that most help each class against the true one, where words and pairs of neighbours are added up.

A swap bears only on its two neighbours, so Viterbi's algorithm finds the best of all combinations.
"""

import numpy as np
from numba import njit

from robustemb._utils.kernels import kernel
from robustemb.embeddings import Floats, Ints
from robustemb.models.linear.word_pairs import SHIFT
from robustemb.models.vocabulary import PAD_ID


@kernel()
def worst_changes(
    table: Floats, pairs: Ints, firsts: Ints, candidates: Ints, counts: Ints, words: Ints, label: int, changes: Ints
) -> int:
    """Write (class, row lost, row gained) in `changes` for one text of `words`, and give how many there are.

    `table` [rows, classes] ends in a row for each of the `pairs`, of which `firsts` says where each word's begin.
    A word has `counts` of its `candidates`, and its own row is the first.
    """
    nodes = 1  # one for each candidate at each position, after one for the start
    for word in words:
        nodes += counts[word]
    classes, offset = table.shape[1], len(table) - len(pairs)
    leads, came_from = np.empty((nodes, classes)), np.empty((nodes, classes), np.int32)
    for rival in range(classes):
        leads[0, rival] = 0
    last, before, here = PAD_ID, 0, 1
    for word in words:
        for b in range(counts[word]):
            row = candidates[word, b]
            for a in range(counts[last]):
                certain = counts[last] == counts[word] == 1  # so that it adds the same to every reading
                pair = PAD_ID if certain else _pair_row(pairs, firsts, offset, candidates[last, a], row)
                for rival in range(classes):
                    lead = leads[before + a, rival] + table[row, rival] - table[row, label]
                    lead = lead + table[pair, rival] - table[pair, label]
                    if a == 0 or lead > leads[here + b, rival]:
                        leads[here + b, rival], came_from[here + b, rival] = lead, a
        last, before, here = word, here, here + counts[word]

    found = 0
    for rival in range(classes):
        here, b = before, 0
        for other in range(counts[last]):
            b = other if leads[here + other, rival] > leads[here + b, rival] else b
        for position in range(len(words) - 1, -1, -1):
            left, right = words[position - 1] if position else PAD_ID, words[position]
            a = came_from[here + b, rival]
            if b:
                found = _note(changes, found, rival, candidates[right, 0], candidates[right, b])
            if a or b:
                lost = _pair_row(pairs, firsts, offset, candidates[left, 0], candidates[right, 0])
                gained = _pair_row(pairs, firsts, offset, candidates[left, a], candidates[right, b])
                found = _note(changes, found, rival, lost, gained)
            here, b = here - counts[left], a
    return found


@njit
def _pair_row(pairs: Ints, firsts: Ints, offset: int, left: int, right: int) -> int:
    key, low, high = left << SHIFT | right, firsts[left], firsts[left + 1]
    while low < high:
        middle = (low + high) // 2
        if pairs[middle] == key:
            return offset + middle
        low, high = (middle + 1, high) if pairs[middle] < key else (low, middle)
    return PAD_ID


@njit
def _note(changes: Ints, found: int, rival: int, lost: int, gained: int) -> int:
    changes[found, 0], changes[found, 1], changes[found, 2] = rival, lost, gained
    return found + 1
