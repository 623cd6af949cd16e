"""Kalman's filter and smoother for `Processes`, by Cholesky's factorisation of a band matrix.

A row's likelihood is `exp(hᵀy − ½ yᵀΛy)` in the sums `y` of the processes. The precision of all the
rows' states `z` is then block tridiagonal:

    Mₜₜ = Λₜ + 1 / qₜ + aₜ₊₁² / qₜ₊₁        Mₜ₊₁,ₜ = −aₜ₊₁ / qₜ₊₁

for steps `zₜ = aₜ zₜ₋₁ + √qₜ e`. Forward substitution with its factor `L` is the information
filter, and back substitution is the smoother. LAPACK thus runs the loop over the rows.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray
from scipy.linalg import cholesky_banded
from scipy.linalg.blas import dtbsv

from nlica.model.processes import Processes

Jitter = Callable[[int], NDArray]  # gives so many random numbers


class Evidence(NamedTuple):
    """Some rows: the time since the row before each, which is infinite at a break; `Λ`; and `h`."""

    elapsed: Float[NDArray, " row"]
    precision: Float[NDArray, "row column column"]
    information: Float[NDArray, "row column"]

    def of_rows(self, rows: slice) -> "Evidence":
        return Evidence(*(array[rows] for array in self))


class State(NamedTuple):
    """What is known of the processes at one row, or at each of several."""

    mean: Float[NDArray, "*row process"]
    covariance: Float[NDArray, "*row process process"]

    @classmethod
    def stationary(cls, processes: Processes) -> "State":
        return cls(np.zeros(len(processes)), np.diag(processes.variances))

    def stepped(self, memory: NDArray, added: NDArray) -> "State":
        covariance = self.covariance * memory[..., None] * memory[..., None, :]
        return State(memory * self.mean, covariance + added[..., None] * np.eye(added.shape[-1]))


def forecasts(processes: Processes, state: State, evidence: Evidence) -> tuple[State, State]:
    """The filter: each row's state given the rows before it, and the last one's given them all."""
    after = _filtered(processes, state, evidence, slice(None))
    before = State(*(np.concatenate([[x], xs[:-1]]) for x, xs in zip(state, after, strict=True)))
    last = State(after.mean[-1].copy(), after.covariance[-1].copy())
    return before.stepped(*processes.transitions(evidence.elapsed)), last


def smoothed_sums(
    processes: Processes,
    evidence_of: Callable[[slice], Evidence],
    blocks: list[slice],
    jitter: Jitter | None = None,
) -> Float[NDArray, "row column"]:
    """The smoother: each row's sums given all the rows, with one block in memory at a time.

    The filter finds the state before each block. Given that and the first state after it, a block
    is independent of all others, so the blocks are solved exactly from the last to the first.
    With standard normal `jitter` before the back substitution, they are a draw from the posterior.
    """
    states = [State.stationary(processes)]
    for block in blocks[:-1]:
        mean, covariance = _filtered(processes, states[-1], evidence_of(block), slice(-1, None))
        states.append(State(mean[0], covariance[0]))
    pieces, elapsed, following = [], np.array([np.inf]), np.zeros(len(processes))
    for block, state in zip(blocks[::-1], states[::-1], strict=True):
        evidence = evidence_of(block)
        band, information = _system(processes, state, evidence)
        (memory,), (added,) = processes.transitions(elapsed)
        band[-1, :, 0] += memory**2 / added
        information[-1] += memory / added * following
        substitute = partial(dtbsv, len(processes), _factor(band), lower=1)
        whitened = substitute(information.ravel()) + (jitter(information.size) if jitter else 0)
        means = substitute(whitened, trans=1).reshape(information.shape)
        pieces.append(means @ processes.summation(evidence.information.shape[1]))
        elapsed, following = evidence.elapsed[:1], means[0]
    return np.vstack(pieces[::-1])


def _filtered(processes: Processes, state: State, evidence: Evidence, rows: slice) -> State:
    """The states of these rows, given each and those before it.

    `Lₜₜ Lₜₜᵀ` is the filter's precision, but for the term of the next step.
    """
    band, information = _system(processes, state, evidence)
    factor, size = _factor(band), len(processes)
    whitened = dtbsv(size, factor, information.ravel(), lower=1).reshape(-1, size)[rows]
    lower, upper = np.tril_indices(size)
    roots = np.zeros((len(whitened), size, size))
    roots[:, lower, upper] = factor.T.reshape(band.shape)[rows][:, upper, lower - upper]
    memory, added = processes.transitions(np.r_[evidence.elapsed[1:], np.inf][rows])
    covariance = np.linalg.inv(roots @ roots.mT - (memory**2 / added)[..., None] * np.eye(size))
    return State((covariance @ (roots @ whitened[..., None]))[..., 0], covariance)


def _system(processes: Processes, state: State, evidence: Evidence) -> tuple[NDArray, NDArray]:
    """`M` as (row, process, distance below the diagonal), and the right-hand side."""
    size, columns = len(processes), processes.columns
    memory, added = processes.transitions(evidence.elapsed)
    below = np.add.outer(np.arange(size), np.arange(size + 1))
    is_within, below = below < size, below % size
    cells = columns[below] * evidence.precision.shape[1] + columns[:, None]
    band = evidence.precision.reshape(len(memory), -1).take(cells, axis=1)
    first = state.stepped(memory[0], added[0])
    precision = np.linalg.inv(first.covariance)
    band[0] += np.take_along_axis(precision, below, axis=1)
    band *= is_within
    band[1:, :, 0] += 1 / added[1:]
    band[:-1, :, 0] += memory[1:] ** 2 / added[1:]
    band[:-1, :, size] = -memory[1:] / added[1:]
    information = evidence.information[:, columns]
    information[0] += precision @ first.mean
    return band, information


def _factor(band: NDArray) -> NDArray:
    flat = band.reshape(-1, band.shape[2]).T
    return cholesky_banded(flat, overwrite_ab=True, lower=True, check_finite=False)
