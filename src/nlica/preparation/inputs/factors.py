"""How the inputs change what the sources and the noise do: a factor analysis that follows them.

    errors = exp(Σₖ termₖ gₖ) · (Λ₀ + Σₖ termₖ Λₖ) factors + exp(Σₖ termₖ hₖ) · noise

The factors need only span the sources. With `Λ₀` for their loadings, and its noise divided by that
gain, a row is as at the average inputs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import NDArray

from nlica.stats.products import times

FREEDOM = 8.0  # of Student's t, so that a few far rows do not rule a fit


class _Posterior(NamedTuple):
    """Of each row's factors. The `loadings` and `values` are 0 for a cell that has no say."""

    factors: Float[NDArray, "row factor"]
    precisions: Float[NDArray, "row factor factor"]
    loadings: Float[NDArray, "row variable factor"]
    values: Float[NDArray, "row variable"]

    @property
    def residuals(self) -> Float[NDArray, "row variable"]:
        return self.values - times(self.loadings, self.factors)


@dataclass(frozen=True, eq=False)
class Factors:
    """Of the variables' errors from the inputs' average effects. The first term is a constant.

    Attributes:
        loadings: In units of the noise. Where the inputs only add to the variables, Λ₀ alone.
        log_gains: The `g`, for the terms after the first; or for none.
        log_noise_gains: The `h`, for the same terms.
        noise: In the variables' own units.
    """

    loadings: Float[NDArray, "scaling variable factor"]
    log_gains: Float[NDArray, "gain variable"]
    log_noise_gains: Float[NDArray, "gain variable"]
    noise: Float[NDArray, " variable"]

    @property
    def does_vary(self) -> bool:
        return bool(len(self.log_gains))

    def corrected(self, terms: NDArray, errors: NDArray, is_wild: NDArray) -> NDArray:
        """As at the average inputs. A wild cell has no say, or it would spread along its row."""
        gains, loadings = self._at(terms)
        factors = self._posterior(loadings, errors / gains, is_wild).factors
        return errors / gains - times(loadings - self.loadings[0], factors) * self.noise

    def restored(self, terms: NDArray, corrected: NDArray, is_wild: NDArray) -> NDArray:
        """The errors at these terms, from those at the average inputs."""
        gains, loadings = self._at(terms)
        factors = self._posterior(self.loadings[:1], corrected, is_wild).factors
        return (corrected + times(loadings - self.loadings[0], factors) * self.noise) * gains

    def residuals(self, terms: NDArray, errors: NDArray) -> NDArray:
        """What the factors leave, in units of the noise at these terms."""
        gains, loadings = self._at(terms)
        return self._posterior(loadings, errors / gains).residuals

    def energies(self, terms: NDArray, errors: NDArray) -> Float[NDArray, " row"]:
        """Each row's `−log p`, but for a constant."""
        gains, loadings = self._at(terms)
        posterior = self._posterior(loadings, errors / gains)
        misfit = (posterior.residuals**2).sum(axis=1) + (posterior.factors**2).sum(axis=1)
        return (
            energy_of(misfit, posterior.loadings.any(axis=2).sum(axis=1))
            + np.linalg.slogdet(posterior.precisions)[1] / 2
            + np.log(gains).sum(axis=1, where=~np.isnan(errors))
        )

    def log_determinants(self, terms: NDArray, errors: NDArray) -> Float[NDArray, " row"]:
        """Those of the correction, for the cells that the rows have."""
        gains, loadings = self._at(terms)
        posterior = self._posterior(loadings, errors)
        overlaps = np.eye(loadings.shape[2]) + posterior.loadings.mT @ self.loadings[0]
        return (
            np.linalg.slogdet(overlaps)[1]
            - np.linalg.slogdet(posterior.precisions)[1]
            - np.log(gains).sum(axis=1, where=~np.isnan(errors))
        )

    def _at(self, terms: NDArray) -> tuple[NDArray, NDArray]:
        """Each row's gains of the noise, and its loadings in units of that noise."""
        gain_terms = terms[:, 1 : 1 + len(self.log_gains)]
        ratios = np.exp(gain_terms @ (self.log_gains - self.log_noise_gains))
        loadings = np.tensordot(terms[:, : len(self.loadings)], self.loadings, 1)
        return np.exp(gain_terms @ self.log_noise_gains), loadings * ratios[:, :, None]

    def _posterior(
        self, loadings: NDArray, errors: NDArray, is_wild: NDArray | bool = False
    ) -> _Posterior:
        is_heard = ~(np.isnan(errors) | is_wild)
        seen, values = loadings * is_heard[:, :, None], np.where(is_heard, errors / self.noise, 0)
        precisions = np.eye(loadings.shape[2]) + seen.mT @ seen
        factors = np.linalg.solve(precisions, seen.mT @ values[:, :, None])[:, :, 0]
        return _Posterior(factors, precisions, seen, values)


def energy_of(misfit: NDArray, n_seen: NDArray | int) -> NDArray:
    return (FREEDOM + n_seen) / 2 * np.log1p(misfit / FREEDOM)
