"""Beamformers from the generalised eigenvectors of the two covariances (Krueger et al., 2011; Wang et al., 2015)."""

import numpy as np

from cabintalk.frontend.arrays import Array, cast, like, namespace, neighbour_mean
from cabintalk.frontend.beamform import TINY, Covariances, apply_weights, blind_analytic_normalisation
from cabintalk.frontend.hermitian import adjoint, loaded, squared_magnitude


def eigenvectors(statistics: Covariances) -> Array:
    """Columns (F, D, D) by rising ratio of target to noise. Each passes unit noise, unrelated to the others'."""
    linalg = namespace(statistics.noise).linalg
    whitener = linalg.inv(linalg.cholesky(statistics.noise))
    return adjoint(whitener) @ linalg.eigh(whitener @ statistics.target @ adjoint(whitener))[1]


def transfer_functions(statistics: Covariances, reference: int) -> Array:
    """(F, D), relative to one microphone: the noise's covariance times the top eigenvector."""
    found = (statistics.noise @ eigenvectors(statistics)[..., -1:])[..., 0]
    own = found[:, reference, None]
    return found * own.conj() / (abs(own) ** 2 + 1e-6 * (abs(found) ** 2).sum(1)[:, None])


def gev_weights(statistics: Covariances, reference: int) -> Array:
    """(F, D). An eigenvector's gain is set by blind analytic normalisation, and its phase by one microphone."""
    weights = blind_analytic_normalisation(eigenvectors(statistics)[..., -1], statistics.noise)
    heard = (statistics.noise[:, reference] * weights).sum(1)[:, None]
    return weights * heard.conj() / (abs(heard) + TINY)


def gsc_weights(statistics: Covariances, reference: int) -> Array:
    """(F, D): a beam matched to the target, less what the channels with the target blocked predict of its noise."""
    xp, noise, transfer = (
        namespace(statistics.noise),
        statistics.noise,
        transfer_functions(statistics, reference)[..., None],
    )
    fixed = transfer / ((abs(transfer) ** 2).sum(1)[:, None] + TINY)
    others = [channel for channel in range(noise.shape[1]) if channel != reference]
    blocking = (like(np.eye(noise.shape[1]), noise) - fixed @ adjoint(transfer))[..., others]
    leak = adjoint(blocking) @ noise
    return (fixed - blocking @ xp.linalg.solve(loaded(leak @ blocking, 1e-10), leak @ fixed))[..., 0]


def postfiltered(spectra: Array, weights: Array, statistics: Covariances, floor: float) -> Array:
    """The beam (F, T) after a Wiener filter, whose noise follows that at a MaxNSR blocking matrix."""
    blocked = cast(adjoint(eigenvectors(statistics)[..., :-1]), "complex64") @ spectra
    usual = cast((weights.conj() * (statistics.noise @ weights[..., None])[..., 0]).sum(1).real, "float32")
    output = apply_weights(weights, spectra)
    noise, power = usual[:, None] * squared_magnitude(blocked).mean(1), squared_magnitude(output)
    noise, power = (neighbour_mean(neighbour_mean(own, axis=1), axis=0) for own in (noise, power))
    return output * (1 - noise / (power + TINY)).clip(floor)
