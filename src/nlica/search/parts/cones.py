"""The tightest cone about one cloud of a subspace, which leaves the other non-negative too.

With the clouds P and Q and the singular values D, any `faces` A give the same table, from the
factors `P A` and `Q D⁻¹ A⁻ᵀ`. Of those in which neither is negative, the tightest about P minimises

    N (Σₖ log mean |P A|ₖ − log |det A|) + ½ Σ (shortfall of an entry, in its standard errors)²

The first term is minimum-volume NMF, and the likelihood of N points with exponential coordinates.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import NDArray
from scipy.optimize import minimize

from nlica.search.parts.subspace import Cloud

TOLERANCE = 1.5  # standard errors below zero, which cost nothing
BLURS = (0.1, 0.02, 0.004, 0.0)  # of a factor's size, added to its errors to smooth the search
ITERATIONS = 60
SETTLED = 0.05  # a gradient, for each point


class Side(NamedTuple):
    """A cloud, and the entries of its factor that are known to be zero."""

    cloud: Cloud
    is_zero: Bool[NDArray, "point part"] | bool = False


def dual(faces: NDArray, singular_values: NDArray) -> Float[NDArray, "axis part"]:
    """The faces that give the other factor. Its own dual is `faces` again."""
    return np.linalg.inv(faces).T / singular_values[:, None]


def tightest(near: Side, far: Side, sizes: NDArray, starts: list[NDArray]) -> NDArray:
    """The best faces of the `near` cloud from these starts. `sizes` are the singular values."""
    points, count, ends = near.cloud.points, len(sizes), []
    first_step = np.eye(count**2) / (100 * (len(points) + len(far.cloud.points)))
    options = {"maxiter": ITERATIONS, "gtol": SETTLED * len(points), "hess_inv0": first_step}

    def cost(step: NDArray, start: NDArray, blur: float) -> tuple[float, NDArray]:
        faces = start @ step.reshape(count, count)
        inverse, far_faces = np.linalg.inv(faces), dual(faces, sizes)
        factor = points @ faces
        means = abs(factor).mean(axis=0)
        value = len(points) * (np.log(means).sum() - np.linalg.slogdet(faces)[1])
        gradient = points.T @ np.sign(factor) / means - len(points) * inverse.T
        near_value, near_gradient = _shortfall(near, faces, blur)
        far_value, far_gradient = _shortfall(far, far_faces, blur)
        gradient += near_gradient - inverse.T @ far_gradient.T @ far_faces
        return value + near_value + far_value, (start.T @ gradient).ravel()

    for faces in starts:
        for blur in BLURS:
            identity = np.eye(count).ravel()
            found = minimize(cost, identity, (faces, blur), "BFGS", jac=True, options=options)
            faces = with_unit_means(near.cloud, faces @ found.x.reshape(count, count))
        ends.append((found.fun, faces))
    return min(ends, key=lambda end: end[0])[1]


def purest(cloud: Cloud, rng: np.random.Generator | None = None) -> NDArray:
    """The faces through the most extreme points, by successive projection, or a random variant."""
    points, errors = cloud
    left = points / (abs(points[:, :1]) + 10 * errors[:, None] + 0.05 * points[:, 0].max())
    left = left / np.linalg.norm(points, axis=0)
    if rng:
        left = left * rng.uniform(1 / 2, 1, (len(left), 1))
    corners = []
    for _ in range(points.shape[1]):
        corners.append(corner := (left**2).sum(axis=1).argmax())
        left = left - np.outer(left @ left[corner], left[corner]) / (left[corner] @ left[corner])
    return np.linalg.inv(points[corners])


def with_unit_means(cloud: Cloud, faces: NDArray) -> NDArray:
    factor = cloud.points @ faces
    return faces / np.copysign(abs(factor).mean(axis=0), factor.sum(axis=0))


def _shortfall(side: Side, faces: NDArray, blur: float) -> tuple[float, NDArray]:
    """The penalty on negative entries and on missed zeros, and its gradient by the faces."""
    points, errors = side.cloud
    metric = 1 + blur**2 * (points**2).mean(axis=0)[:, None]
    norms = np.sqrt((metric * faces**2).sum(axis=0))
    scores = points @ faces / errors[:, None] / norms
    misses = np.where(side.is_zero, scores, np.minimum(scores + TOLERANCE, 0))
    gradient = points.T @ (misses / errors[:, None]) / norms
    gradient -= metric * faces * (misses * scores).sum(axis=0) / norms**2
    return (misses**2).sum() / 2, gradient
