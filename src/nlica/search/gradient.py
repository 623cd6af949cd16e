"""The gradient of Laplace's approximation, written out so that no inverse is differentiated.

With the energy `E`, precision `H`, Jacobian `J` and cell precisions `W` of `inference.laplace`, and
the errors `e = x − f(s)`, a row's loss at its mode is

    L = E(ŝ) + ½ log det H + Σᵢ log σᵢ

A row's `s` is only near the mode, by the Gauss-Newton step `δ = −H⁻¹∇E`, so `e` is taken as
`e − Jδ`. The determinant gives `∂L/∂J = WJH⁻¹`. It also depends on the mode, which moves with the
decoder. By the implicit function theorem, that adds terms in `d = H⁻¹ ∂(½ log det H)/∂s`:

    ∂L/∂f = −W(e + Jd)
    ∂L/∂J = WJH⁻¹ + We(d − δ)ᵀ
    ∂L/∂log σᵢ = 1 − Wᵢeᵢ(eᵢ + 2(Jd)ᵢ) − (WJH⁻¹Jᵀ)ᵢᵢ
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from nlica.inference.laplace import clipped, energy, local_gaussian, log_marginal, times
from nlica.inference.modes import Joint
from nlica.jacobian.sparsity import soft_count
from nlica.model.compiled import inner_sum, transposed
from nlica.model.decoder import Decoder
from nlica.model.noise import Noise, Residuals

# Where the data leave a noise level open, it would grow until the approximation fails, and the
# decoder would then climb the approximation's error. This weight on `log σ` holds it down.
NOISE_WEIGHT = 0.05
# A row that is off its mode, or on a fold of the decoder, has a huge gradient. Two limits tame it:
TRUST_RADIUS = 0.2  # on its steps, in standard deviations of a source
LOUDEST_ROW = 3.0  # on its gradient's norm, against the batch's geometric mean


def sparsity_penalty(jacobian: Array, entry_weights: Any, softness: float) -> Array:
    influence = jnp.sqrt((jacobian**2).mean(axis=-1) + 1e-8)
    return (entry_weights * soft_count(influence, softness)).sum()


def loss_and_gradient(
    joint: Joint, table: Array, latents: Array, entry_weights: Any, softness: float
) -> tuple[Array, tuple[Decoder, Noise], Array]:
    """The rows' mean `L`, the gradient of that plus the penalty, and each row's `δ`."""
    predicted, jacobian, vjp = joint.decoder.linearise_with_vjp(latents)
    scales, noise_vjp = jax.vjp(lambda noise: noise.detached(predicted), joint.noise)
    residuals = Residuals(joint.noise, table, predicted, scales)
    local, weights = local_gaussian(joint.shapes, latents, residuals, jacobian), residuals.weights
    step = clipped(local.step, TRUST_RADIUS)
    errors = residuals.errors - inner_sum(jacobian * step)

    solved = transposed(local.whitened @ local.covariance, 1, 2, 0)
    grad_determinant = jnp.sqrt(weights)[:, None] * solved
    _, grad_latents = vjp(jnp.zeros_like(predicted), grad_determinant)
    drift = clipped(times(local.covariance, grad_latents), TRUST_RADIUS)
    predicted_drift = inner_sum(jacobian * drift)
    grad_predicted = -weights * (errors + predicted_drift)
    grad_jacobian = grad_determinant + (weights * errors)[:, None] * (drift - step)

    norms = jnp.sqrt((grad_predicted**2 + inner_sum(grad_jacobian**2)).sum(axis=0) + 1e-6)
    shares = jnp.minimum(LOUDEST_ROW * jnp.exp(jnp.log(norms).mean()) / norms, 1) / len(norms)
    grad_penalty = jax.grad(sparsity_penalty)(jacobian, entry_weights, softness)
    grad_decoder, _ = vjp(grad_predicted * shares, grad_jacobian * shares + grad_penalty)

    explained = weights * errors * (errors + 2 * predicted_drift)
    explained += inner_sum(jacobian * grad_determinant)
    grad_log_scales = (1 + NOISE_WEIGHT) * residuals.is_active - explained
    (grad_noise,) = noise_vjp(grad_log_scales / scales / len(norms))
    energies = energy(joint.shapes, latents, residuals) - (step * local.descent).sum(axis=0) / 2
    loss = -log_marginal(energies, residuals, local.log_volume).mean()
    return loss, (grad_decoder, grad_noise), local.step
