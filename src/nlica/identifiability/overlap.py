"""The search for a group of sources that breaks Theorem 2's inequality.

For every group of two or more, `driven − rank(overlap) > the variables of any one member`, where
the overlap is the variables that two or more members drive, and its rank is the term rank.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from nlica.identifiability.matching import crowded_sources, term_rank
from nlica.identifiability.pattern import Indices, Mask, private_counts, shared_counts

MAX_EXHAUSTIVE = 22  # sources; time and memory double with each one more
NEIGHBOURHOOD = 10  # sources searched around each one, in a block too large to exhaust


class Tally(NamedTuple):
    """The terms of the inequality for a group, taken at its member with the most variables."""

    group: Indices
    widest: int
    n_driven: int
    overlap_rank: int
    n_widest: int

    @property
    def margin(self) -> int:
        return self.n_driven - self.overlap_rank - self.n_widest


class Search(NamedTuple):
    failure: Tally | None
    undecided: list[Indices]  # blocks of linked sources


def search_groups(drives: Mask) -> Search:
    """Find a failing group, or else the blocks in which one may still hide."""
    shared = shared_counts(drives)
    if (pair := _failing_pair(shared)) is not None:
        return Search(_tally(drives, pair), [])
    undecided = []
    for block in _open_blocks(drives, shared):
        exhaustive = len(block) <= MAX_EXHAUSTIVE
        groups = _doubtful_groups(drives, block) if exhaustive else _suspects(drives, block, shared)
        for group in groups:
            if (tally := _tally(drives, group)).margin <= 0:
                return Search(tally, [])
        if not exhaustive:
            undecided.append(block)
    return Search(None, undecided)


def _tally(drives: Mask, group: Indices) -> Tally:
    columns = drives[:, group]
    parents, widths = columns.sum(axis=1), columns.sum(axis=0)
    return Tally(
        group=group,
        widest=int(group[widths.argmax()]),
        n_driven=int((parents > 0).sum()),
        overlap_rank=term_rank(columns[parents > 1]),
        n_widest=int(widths.max()),
    )


def _failing_pair(shared: NDArray[np.int64]) -> Indices | None:
    """A pair's overlap is a full block of two columns, so its rank needs no matching."""
    failing = shared.diagonal() - shared <= np.minimum(shared, 2)
    np.fill_diagonal(failing, False)
    return np.sort(np.argwhere(failing)[0]) if failing.any() else None


def _open_blocks(drives: Mask, shared: NDArray[np.int64]) -> Iterator[Indices]:
    """The blocks of linked sources that may fail although every pair passes.

    The left side adds up over blocks, so a group that spans several passes if its parts do. With
    two private variables for each source, a group of g ≥ 3 has a margin of 2(g − 1) − g or more.
    """
    n_blocks, labels = connected_components(shared > 0, directed=False)
    private = private_counts(drives)
    for label in range(n_blocks):
        block = np.flatnonzero(labels == label)
        if len(block) > 2 and private[block].min() < 2:
            yield block


def _doubtful_groups(drives: Mask, block: Indices) -> Iterator[Indices]:
    """Every group in a block that two bounds on the rank cannot clear, the smallest first.

    The rank exceeds neither the overlap's columns nor its rows. Groups are indexed by bit masks.
    """
    columns = drives[:, block]
    driven = _driven_by_group(columns)
    size, widest, unshared = np.zeros((3, len(driven)), dtype=np.int32)
    for bit, width in enumerate(columns.sum(axis=0, dtype=np.int32)):
        without, within = _split(driven, bit)
        _split(unshared, bit)[1][...] += within - without
        size[1 << bit : 2 << bit] = size[: 1 << bit] + 1
        widest[1 << bit : 2 << bit] = np.maximum(widest[: 1 << bit], width)
    masks = np.flatnonzero((size > 2) & (np.maximum(driven - size, unshared) <= widest))
    bits = 1 << np.arange(len(block))
    for mask in masks[np.argsort(size[masks], kind="stable")]:
        yield block[mask & bits > 0]


def _driven_by_group(columns: Mask) -> NDArray[np.int32]:
    """How many variables each group drives: all but those whose sources lie in its complement."""
    n_variables, n_sources = columns.shape
    masks = columns @ (1 << np.arange(n_sources))
    inside = np.bincount(masks, minlength=1 << n_sources).astype(np.int32)
    for bit in range(n_sources):
        without, within = _split(inside, bit)
        within += without
    return n_variables - inside[::-1]


def _split(by_group: NDArray[np.int32], bit: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Views of the groups without a source, and of the same groups with it."""
    halves = by_group.reshape(-1, 2, 1 << bit)
    return halves[:, 0], halves[:, 1]


def _suspects(drives: Mask, block: Indices, shared: NDArray[np.int64]) -> Iterator[Indices]:
    """Groups likely to fail. The last two settle every square support that the pairs do not."""
    for source in block:
        nearest = np.argsort(-shared[source, block], kind="stable")[:NEIGHBOURHOOD]
        yield from _doubtful_groups(drives, np.sort(block[nearest]))
    for group in (block[crowded_sources(drives[:, block])], _core(drives, block)):
        if len(group) > 1:
            yield group


def _core(drives: Mask, group: Indices) -> Indices:
    """What is left when sources with a private variable are removed, until none has one."""
    while (has_private := private_counts(drives[:, group]) > 0).any():
        group = group[~has_private]
    return group
