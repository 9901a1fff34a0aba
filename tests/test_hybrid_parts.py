import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, strategies
from scipy import special, stats

from cabintalk.data.lexicon import read_lexicon
from cabintalk.hybrid.features import DIMENSIONS, transformed
from cabintalk.hybrid.gmm import Mixtures, accumulate, best_gaussians, log_likelihood, update
from cabintalk.hybrid.graph import lm_graph, sentence_graph
from cabintalk.hybrid.lattice import lattice_lines
from cabintalk.hybrid.model import ALIGNING, align
from cabintalk.hybrid.search import Acoustics, Pruning, best_sequences, search
from cabintalk.hybrid.transforms import fmllr, lda, mllt
from cabintalk.hybrid.tree import Tree, contexts_of, grow_tree, pdfs_of
from cabintalk.hybrid.vocabulary import Vocabulary
from cabintalk.lm.ngram import estimate_ngram, read_arpa
from cabintalk.nn.frames import FrameNetwork
from cabintalk.nn.settings import FrameNetworkSettings
from cabintalk.seeding import rng_for
from cabintalk.speaker.gmm import Gmm

LEXICON = {"AB": [("a", "b")], "A": [("a",), ("c",)], "B": [("b",)], "BEE": [("b",)], "ABC": [("a", "b", "c")]}
VOCABULARY = Vocabulary.of(LEXICON, LEXICON)
MONOPHONES = Tree.monophone(5)


def planted(rng, pdfs, each=1, frames=20_000):
    """Mixtures, frames drawn from them, and each frame's pdf."""
    count = pdfs * each
    gmm = Gmm(np.ones(count), 2 * rng.standard_normal((count, DIMENSIONS)), rng.uniform(0.3, 3, (count, DIMENSIONS)))
    drawn = rng.integers(count, size=frames)
    samples = gmm.means[drawn] + gmm.covariances[drawn] ** 0.5 * rng.standard_normal((frames, DIMENSIONS))
    return Mixtures.of(gmm, np.arange(count) // each), samples.astype(np.float32), (drawn // each).astype(np.int32)


def free_acoustics(pdfs):
    return Acoustics(Mixtures.single(pdfs), np.zeros((pdfs, 2)))


def context_tree():
    """Every phone's states depend on the left phone, the right one and the place in the word."""
    rng = rng_for("tree")
    contexts = np.array(list(itertools.product(range(15), range(5), range(5), range(4))) * 4, np.int32)
    frames = rng.standard_normal((len(contexts), 4)) + 5 * contexts
    return grow_tree(frames.astype(np.float32), contexts, 5, 200, 8)


def test_likelihoods_are_those_of_the_mixture():
    mixtures, frames, _ = planted(rng_for("mixture"), 2, each=3, frames=20)
    frames *= np.float32(0.1)  # between the Gaussians, where several count
    densities = stats.norm.logpdf(frames[:, None], mixtures.means[3:], mixtures.precisions[3:] ** -0.5).sum(2)
    found = [log_likelihood(mixtures, 1, frames, time, np.empty(8, np.float32)) for time in range(20)]
    np.testing.assert_allclose(found, special.logsumexp(densities, 1) - np.log(3), atol=0.01)


def test_training_recovers_planted_gaussians():
    truth, frames, pdfs = planted(rng := rng_for("em"), 3, each=2)
    mixtures = Mixtures.single(3)
    for _ in range(12):
        mixtures = update(mixtures, accumulate(mixtures, frames, pdfs, frames), 6, 10, rng)
    gaps = np.abs(mixtures.means[:, None] - truth.means).max(2)
    assert gaps.min(0).max() < 0.15 and (gaps.argmin(0) // 2 == truth.pdfs).all()


def test_fmllr_undoes_a_speakers_transform():
    mixtures, frames, pdfs = planted(rng := rng_for("fmllr"), 60)
    warp = np.eye(DIMENSIONS, DIMENSIONS + 1) + 0.05 * rng.standard_normal((DIMENSIONS, DIMENSIONS + 1))
    heard = transformed(frames, warp)
    restored = transformed(heard, fmllr(mixtures, heard, best_gaussians(mixtures, frames, pdfs)))
    assert np.std(restored - frames) < 0.1 * np.std(heard - frames)
    assert (transformed(heard[:99], fmllr(mixtures, heard[:99], pdfs[:99])) == heard[:99]).all()


def test_mllt_and_lda_remove_correlations_within_classes():
    truth, frames, pdfs = planted(rng := rng_for("mllt"), 50)
    mixed = transformed(
        frames, np.eye(DIMENSIONS, DIMENSIONS + 1) + 0.1 * rng.standard_normal((DIMENSIONS, DIMENSIONS + 1))
    )

    def within(own):
        return np.cov((own - np.array([own[pdfs == pdf].mean(0) for pdf in range(50)])[pdfs]).T)

    def correlation(own):
        scale = within(own).diagonal() ** -0.5
        return np.abs(np.triu(within(own) * np.outer(scale, scale), 1)).max()

    rotated = mixed
    for _ in range(4):
        fitted = update(truth, accumulate(truth, rotated, pdfs, rotated), 0, 1, rng)
        rotated = rotated @ mllt(fitted, rotated, pdfs).T.astype(np.float32)
    assert correlation(mixed) > 0.3 and correlation(rotated) < 0.06
    wide = np.hstack([mixed, rng.standard_normal((len(mixed), 10), np.float32)])
    projection = lda(wide, pdfs)
    np.testing.assert_allclose(within(wide @ projection.T), np.eye(DIMENSIONS), atol=0.01)
    assert np.abs(projection[:20, DIMENSIONS:]).max() < 0.1


def test_the_tree_splits_only_on_the_context_that_matters():
    rng = rng_for("splits")
    contexts = np.column_stack([np.full(4000, 7), *rng.integers(5, size=(2, 4000)), rng.integers(4, size=4000)]).astype(
        np.int32
    )
    frames = rng.standard_normal((4000, 3)).astype(np.float32) + 4 * (contexts[:, 2:3] == 3)
    pdfs = pdfs_of(grow_tree(frames, contexts, 5, 16, 50), contexts)
    assert len(set(zip(pdfs, contexts[:, 2] == 3, strict=True))) == len(set(pdfs)) == 2


@pytest.mark.parametrize("seed", range(4))
def test_the_graph_gives_each_phone_the_pdfs_of_its_context_across_words_and_pauses(seed):
    rng, tree = rng_for("contexts", seed), context_tree()
    words = rng.choice(list(LEXICON), 5).tolist()
    graph = sentence_graph(words, VOCABULARY).in_context(tree)
    scores = rng.standard_normal((120, len(tree.roots))).astype(np.float32)
    found = search(graph, free_acoustics(len(tree.roots)), scores, True, Pruning(1.0, 1e3, 10_000))
    contexts = contexts_of(tree.roots[found.pdfs], [VOCABULARY.pronunciations(word) for word in words])
    assert found.is_whole and len(tree.roots) == 200 and (pdfs_of(tree, contexts) == found.pdfs).all()


@pytest.mark.parametrize("tied", [False, True])
def test_the_n_best_list_is_what_aligning_every_sentence_gives(tied):
    rng, tree = rng_for("n-best"), context_tree() if tied else MONOPHONES
    lm = estimate_ngram([rng.choice(list(LEXICON), 2).tolist() for _ in range(12)], 2)
    phones, spoken, missing = lm_graph(lm, VOCABULARY)
    graph, acoustics = phones.in_context(tree), free_acoustics(len(tree.roots))
    scores, pruning = rng.standard_normal((14, len(tree.roots))).astype(np.float32), Pruning(1.0, 99.0, 9999, 0.0, 99.0)

    def listed(own, numbers):
        return best_sequences(own, search(own, acoustics, scores, True, pruning), numbers, 8, 99.0)

    costs = {}
    for words in itertools.chain(*(itertools.product(LEXICON, repeat=size) for size in range(4))):
        if search(own := sentence_graph(words, VOCABULARY).in_context(tree), acoustics, scores, True, pruning).is_whole:
            costs[words] = listed(own, np.zeros(1, int))[0][1] - lm.log_prob(words)
    names, numbers = np.unique([own.word for own in spoken], return_inverse=True)
    found = [(tuple(names[words]), cost) for words, cost, _ in listed(graph, numbers)]
    assert not missing and len(dict(found)) == 8
    np.testing.assert_allclose([cost for _, cost in found], sorted(costs.values())[:8], atol=1e-3)
    np.testing.assert_allclose([cost for _, cost in found], [costs[words] for words, _ in found], atol=1e-3)


def test_alignment_tries_a_wider_beam_and_then_gives_up():
    means = np.zeros((15, DIMENSIONS))
    means[3:] = 0.9  # every frame below is far likelier silence than any phone
    acoustics = Acoustics(Mixtures.of(Gmm(np.ones(15), means, 0 * means + 1), np.arange(15)), np.zeros((15, 2)))
    graph, frames = sentence_graph(["ABC"], VOCABULARY).in_context(MONOPHONES), np.zeros((30, DIMENSIONS), np.float32)
    assert not search(graph, acoustics, frames, False, ALIGNING[0]).is_whole
    assert [pdf for pdf in align(graph, acoustics, frames) if pdf > 2] == list(range(6, 15))
    assert align(graph, acoustics, frames[:11]) is None


@given(strategies.dictionaries(strategies.text("abc", max_size=4), strategies.integers(0, 9), min_size=1))
def test_a_lattice_accepts_its_paths_at_their_costs_and_nothing_else(paths):
    rows = [line.split() for line in lattice_lines(list(paths.items()))]

    def walk(state, words, cost):
        for row in (row for row in rows if row[0] == state):
            yield from (
                walk(row[1], words + row[2], cost + float(row[3])) if row[2:] else [(words, cost + float(row[1]))]
            )

    assert sorted(walk("0", "", min(paths.values()))) == sorted(paths.items())


@pytest.mark.parametrize("kind", ["dnn", "dcnn", "tdnn", "tdnn-lstm", "tdnn-f"])
def test_a_frame_network_sees_exactly_its_context(kind):
    torch.manual_seed(0)
    network = FrameNetwork(12, 5, FrameNetworkSettings(kind, 16, 3, 3, 2, (8, 8, 8), dropout=0), 8)
    frames = torch.randn(1, 2 * network.context + 9, 12, requires_grad=True)
    outputs = network(frames)
    (outputs[0, 4, 0] + network.penalty()).backward()
    seen = frames.grad[0].abs().sum(1).nonzero()[:, 0]
    assert outputs.shape == (1, 9, 5) and seen.max() == 4 + 2 * network.context
    assert seen.min() == (0 if kind == "tdnn-lstm" else 4) and (network.penalty() > 0) == (kind == "tdnn-f")


def test_lexicons_and_arpa_files_as_others_write_them(tmp_path):
    lines = [
        ";;; CMUdict",
        "a  AH0",
        "A(2)\tEY1 # the letter",
        "A. EY2",
        "<unk> SPN",
        "x-ray EH1 K S",
        "READ 0.5 R IY1 D",
    ]
    (tmp_path / "lexicon").write_text("\r\n".join(lines), "utf-8-sig")
    vocabulary = Vocabulary.of(read_lexicon(tmp_path / "lexicon"), ["A", "READ"])
    assert vocabulary.lexicon == {"A": [("AH",), ("EY",)], "READ": [("R", "IY", "D")]}
    preamble = "The format: \\data\\\n\\1-grams:\np wd bo\n\n\\data\\\nngram 1=3\n"
    (tmp_path / "lm").write_text(preamble + "\\1-grams:\n-1 </s>\n-1 a\n-1 zebra\n\\end\\\n")
    assert lm_graph(read_arpa(tmp_path / "lm"), vocabulary)[2] == ["ZEBRA"]
