"""The mathematics of the speaker models, against planted parameters and plain forms."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import linalg, stats

from cabintalk.data.trials import Trials
from cabintalk.seeding import rng_for
from cabintalk.speaker import gmm
from cabintalk.speaker.backend import Backend, Plda
from cabintalk.speaker.extract import Embeddings, Index
from cabintalk.speaker.fusion import learn_weights
from cabintalk.speaker.ivector import Extractor, clip_statistics
from cabintalk.speaker.layers import AngularMargin, Pcen
from cabintalk.speaker.settings import BackendSettings, TrialSettings
from cabintalk.speaker.trials import trial_scores

MEANS = np.array([[-9.0, 0, 0], [0, 9, 0], [9, 0, 4]])
COVARIANCE = np.array([[1.0, 0.6, 0], [0.6, 1, 0], [0, 0, 0.5]])


def draw(rng, count, offsets=0):
    members = rng.choice(3, count, p=[0.2, 0.3, 0.5])
    return ((MEANS + offsets)[members] + rng.multivariate_normal(np.zeros(3), COVARIANCE, count)).astype(np.float32)


def test_a_planted_mixture_is_recovered():
    frames = draw(rng_for("mixture"), 9000)
    model = gmm.grow(frames, 3, rng_for(1))
    for full in [False] * 30 + [True] * 3:
        model = gmm.estimate(model.statistics(frames, full))
    order = model.means[:, 0].argsort()
    np.testing.assert_allclose(model.means[order], MEANS, atol=0.1)
    np.testing.assert_allclose(model.weights[order], [0.2, 0.3, 0.5], atol=0.02)
    np.testing.assert_allclose(model.covariances, [COVARIANCE] * 3, atol=0.2)


@pytest.mark.parametrize("full", [False, True])
def test_pruned_posteriors_follow_the_densities(full):
    rng = rng_for("posteriors")
    means, frames = rng.standard_normal((5, 3)), rng.standard_normal((300, 3), np.float32)
    shapes = np.array([scale * (COVARIANCE if full else np.eye(3)) for scale in (0.5, 1, 1.5, 2, 3)])
    model = gmm.Gmm(np.arange(1, 6) / 15, means, shapes if full else shapes.diagonal(0, 1, 2))
    densities = np.array([stats.multivariate_normal(*own).pdf(frames) for own in zip(means, shapes, strict=True)])
    joint = densities.T * model.weights
    joint *= joint > gmm.LEAST_POSTERIOR * joint.max(1, keepdims=True)
    np.testing.assert_allclose(model.posteriors(frames).toarray(), joint / joint.sum(1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize("full", [False, True])
def test_a_planted_subspace_is_recovered_and_ivectors_are_the_textbooks(full):
    rng = rng_for("total variability")
    loadings, factors = 0.5 * rng.standard_normal((3, 3, 2)), rng.standard_normal((150, 2))
    clips = [draw(rng, 100, loadings @ own) for own in factors]
    ubm = gmm.Gmm(np.array([0.2, 0.3, 0.5]), MEANS, np.array([COVARIANCE if full else COVARIANCE.diagonal()] * 3))
    extractor, statistics = Extractor.random(ubm, 2, rng), clip_statistics(ubm, clips)
    for _ in range(5):
        extractor = extractor.updated(extractor.accumulate(statistics))
    found, flat = extractor.ivectors(clips), extractor.loadings.reshape(9, 2)
    assert linalg.subspace_angles(flat, loadings.reshape(9, 2)).max() < 0.1
    np.testing.assert_allclose(found.T @ found / len(found), np.eye(2), atol=0.1)
    weighted = flat.T @ np.linalg.inv(linalg.block_diag(*[COVARIANCE if full else np.diag(COVARIANCE.diagonal())] * 3))
    precision = np.eye(2) + weighted * statistics.counts[0].repeat(3) @ flat
    np.testing.assert_allclose(found[0], np.linalg.solve(precision, weighted @ statistics.sums[0]), rtol=1e-3)


def test_plda_recovers_planted_variances_and_scores_likelihood_ratios():
    rng = rng_for("plda")
    speakers, mixing = np.arange(2000).repeat(4), rng.standard_normal((3, 3))
    vectors = ((rng.standard_normal((2000, 3)) * [3, 2, 1])[speakers] + rng.standard_normal((8000, 3))) @ mixing
    plda = Plda.fit(vectors, speakers, BackendSettings())
    np.testing.assert_allclose(plda.between, [9, 4, 1], rtol=0.12)
    count, (mean, test) = 3, (vectors[:2] - plda.centre) @ plda.transform
    mean /= np.sqrt(np.mean(mean**2 / (plda.between + 1 / count)))
    test /= np.sqrt(np.mean(test**2 / (plda.between + 1)))
    expected = sum(
        stats.multivariate_normal(cov=[[own + 1 / count, sign * own], [sign * own, own + 1]]).logpdf(pair)
        * (2 * sign - 1)
        for own, *pair in zip(plda.between, mean, test, strict=True)
        for sign in (1, 0)
    )
    assert plda.enrolment_side(vectors[:1], np.array([count])) @ plda.test_side(vectors[1:2])[0] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("scoring", ["cosine", "plda"])
@pytest.mark.parametrize(
    "pairs", [[[0, 1], [0, 2], [3, 1]], [[at, at + 20] for at in range(20)]], ids=["dense", "sparse"]
)
def test_normalised_scores_equal_their_definitions(scoring, pairs):
    rng, names = rng_for("norms"), list(map(str, range(40)))
    backend = Backend.fit(rng.standard_normal((60, 6)), [str(at % 3) for at in range(60)], BackendSettings(scoring))
    backend, vectors = Backend.from_arrays(backend.arrays()), rng.standard_normal((40, 6))
    embeddings = Embeddings(Index(names, None), vectors, np.ones(40))
    trials = Trials(Path(), names, np.array(pairs), np.zeros(len(pairs)), np.arange(len(pairs)))
    found = {
        own: trial_scores(backend, embeddings, trials, TrialSettings(own, 10)) for own in ("none", "z-norm", "as-norm")
    }

    def plain(left, right):
        return (backend.enrolment_side(left, np.ones(len(left))) @ backend.test_side(right).T).ravel()

    for at, (left, right) in enumerate(vectors[pairs][:, :, None]):
        raw, enrolled, tested = plain(left, right)[0], plain(left, backend.cohort), plain(backend.cohort, right)
        adaptive = np.mean([(raw - own.mean()) / own.std() for own in (np.sort(enrolled)[-10:], np.sort(tested)[-10:])])
        expected = raw, (raw - enrolled.mean()) / enrolled.std(), adaptive
        assert [own[at] for own in found.values()] == pytest.approx(expected, rel=2e-3, abs=1e-3)


def test_learned_weights_follow_each_systems_precision():
    rng = rng_for("fusion")
    labels = (rng.random(20_000) < 0.2).astype(float)
    scores = labels[:, None] * [1, 1, -1] + rng.standard_normal((20_000, 3)) * [1, 2, 1]
    weights = learn_weights(scores, Trials(Path(), [], np.zeros((20_000, 2), int), labels, labels))
    assert weights / weights.sum() == pytest.approx([0.8, 0.2, 0], abs=0.03)


def test_pcen_equals_its_recursion_and_all_its_values_learn():
    energies, pcen = torch.rand(2, 75, 3, generator=torch.manual_seed(0)), Pcen(3)
    smooth = [energies[:, 0]]
    for frame in energies.unbind(1):
        smooth.append(0.96 * smooth[-1] + 0.04 * frame)
    expected = (energies / torch.stack(smooth[1:], 1) ** 0.96 + 2) ** 0.5 - 2**0.5
    torch.testing.assert_close(pcen(energies), expected, atol=1e-4, rtol=0)
    (pcen(energies) + pcen(0 * energies)).sum().backward()
    assert all(own.grad.isfinite().all() and own.grad.all() for own in pcen.parameters())


def test_the_margin_turns_only_the_true_speaker_and_grows_over_the_run():
    head, angles = AngularMargin(2, 2, 0.2, 1.0), torch.linspace(0, math.pi, 50)
    head.weight.data = torch.eye(2)
    embeddings, speakers = torch.stack([angles.cos(), angles.sin()], 1), torch.zeros(50, dtype=int)
    logits = head(embeddings, speakers)
    torch.testing.assert_close(
        logits[:45], torch.stack([(angles + 0.2).cos(), angles.sin()], 1)[:45], atol=1e-3, rtol=0
    )
    assert (logits[:, 0].diff() < 0).all()
    head.progress = 0.0
    torch.testing.assert_close(head(embeddings, speakers), embeddings)
