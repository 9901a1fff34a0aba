"""Each part of the front end against known truth, or against a plain implementation."""

import gss_reference
import numpy as np
import pytest
import torch
from helpers import cabin
from hypothesis import given, strategies
from nara_wpe.wpe import wpe_v8

from cabintalk.data.audio import RATE
from cabintalk.data.augment import power
from cabintalk.frontend import beamform
from cabintalk.frontend.aec import cancel_echo
from cabintalk.frontend.blocks import Turn, join_pieces, plan_groups
from cabintalk.frontend.cacgmm import guided_masks
from cabintalk.frontend.channels import live_channels
from cabintalk.frontend.gss import find_targets, gss, with_local_prior
from cabintalk.frontend.hermitian import inverse_and_log_det, pack_form, packed_outer_products, unpack
from cabintalk.frontend.iva import auxiva
from cabintalk.frontend.localise import localise
from cabintalk.frontend.settings import AecSettings, GssSettings, WpeSettings
from cabintalk.frontend.stft import GSS_STFT, IVA_STFT
from cabintalk.frontend.wpe import predictable_share, wpe
from cabintalk.seeding import rng_for


def gaussian(*shape, seed=0):
    return rng_for("gaussian", shape, seed).standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def error_db(found, wanted):
    return 10 * np.log10(np.sum(abs(found - wanted) ** 2) / np.sum(abs(wanted) ** 2) + 1e-30)


def one_block(turns, audio):
    ((_, (block,)),) = plan_groups(turns, audio.shape[1], 300, 60)
    return block


@given(
    strategies.sampled_from([GSS_STFT, IVA_STFT]),
    strategies.lists(strategies.integers(0, 3000), min_size=3, max_size=3),
)
def test_any_span_comes_back_from_its_frames(stft, sizes):
    start, end, length = np.cumsum(np.add(sizes, [0, 1, 0])).tolist()
    audio = rng_for(sizes).standard_normal((1, length), np.float32)
    spectrum = stft.forward(audio)[:, 0, stft.frames(start, end)]
    np.testing.assert_allclose(stft.inverse(spectrum, start, end), audio[0, start:end], atol=1e-5)


@pytest.mark.parametrize("channels", [1, 2, 5])
def test_packing_keeps_covariances_and_quadratic_forms(channels):
    spectra, form = gaussian(3, channels, 20), gaussian(3, channels, channels)
    form = form + form.conj().swapaxes(1, 2)
    outer = packed_outer_products(spectra)
    assert error_db(unpack(outer.sum(-1)), spectra @ spectra.conj().swapaxes(1, 2)) < -100
    assert (
        error_db((pack_form(form)[:, None] @ outer)[:, 0], np.einsum("fdt,fde,fet->ft", spectra.conj(), form, spectra))
        < -100
    )


@given(strategies.integers(1, 9), strategies.integers(1, 3), strategies.sampled_from([np.asarray, torch.asarray]))
def test_small_inverses_equal_lapacks(size, count, as_array):
    frames = gaussian(count, 1, size, size + 2).astype(complex)
    matrices = frames @ frames.conj().swapaxes(-1, -2)
    inverse, log_det = inverse_and_log_det(as_array(matrices))
    np.testing.assert_allclose(inverse, np.linalg.inv(matrices), atol=1e-9)
    np.testing.assert_allclose(log_det, np.linalg.slogdet(matrices)[1], atol=1e-9)


def test_wpe_equals_nara_wpe():
    spectra = GSS_STFT.forward(cabin(space="room", rt60=0.5)[0].far)[20:200:20]
    ours = wpe(spectra, WpeSettings(taps=10, iterations=3, stride=1))
    assert (
        error_db(ours, wpe_v8(spectra.astype(complex), taps=10, delay=2, iterations=3))
        < -30
        < error_db(ours, spectra) - 20
    )


def test_a_room_counts_as_reverberant_and_a_cabin_does_not():
    settings = GssSettings()
    sessions = cabin(turns_each=16)[0], cabin(space="room", rt60=0.5)[0]
    dry, wet = (predictable_share(GSS_STFT.forward(session.far), settings.reverberant_wpe) for session in sessions)
    assert dry < settings.reverberant_above < wet


@pytest.mark.parametrize("channels", [2, 3, 4, 8])
def test_masks_equal_the_references_and_find_planted_sources(channels):
    owner = rng_for("owner").integers(3, size=(6, 1200))  # two talkers and noise, one in each bin and frame
    owner[:, :400][owner[:, :400] == 1], owner[:, 800:][owner[:, 800:] == 0] = 0, 1
    directions = gaussian(6, channels, 3) * np.float32([1, 1, 0])
    spectra = np.take_along_axis(directions, owner[:, None], 2) * gaussian(6, 1, 1200) + 0.05 * gaussian(
        6, channels, 1200
    )
    activity = np.array([np.arange(1200) < 800, np.arange(1200) >= 400, np.ones(1200, bool)])
    masks = guided_masks(spectra, activity, 10)
    assert np.abs(masks - gss_reference.guided_masks(spectra.astype(complex), activity, 10)).mean() < 2e-3
    assert (masks.argmax(1) == owner).mean() > 0.88


def test_mvdr_equals_the_references():
    spectra, mask = gaussian(9, 4, 300) * gaussian(9, 4, 1), rng_for("mask").random((9, 300), np.float32)
    statistics = beamform.covariances(spectra, mask)
    ours = beamform.mvdr(spectra, statistics, beamform.max_snr_reference(statistics), ban=True)
    assert error_db(ours, gss_reference.mvdr(spectra.astype(complex), mask.astype(float))) < -50


def test_recursive_mvdr_follows_a_talker_who_moves():
    mask = (rng_for("mask").random((40, 1500)) < 0.5).astype(np.float32)
    path = np.linspace(gaussian(40, 4), gaussian(40, 4, seed=1), 1500, axis=-1)
    image = (path / path[:, :1].mean(-1, keepdims=True)).astype(np.complex64) * (gaussian(40, 1500) * mask)[:, None]
    spectra = image + 0.03 * gaussian(40, 4, 1500)
    statistics = beamform.covariances(spectra, mask)
    fixed = beamform.mvdr(spectra, statistics, 0)
    assert (
        error_db(beamform.recursive_mvdr(spectra, mask, statistics, 0, 50, 0.5), image[:, 0])
        < error_db(fixed, image[:, 0]) - 6
    )
    assert error_db(beamform.recursive_mvdr(spectra, mask, statistics, 0, 50, 1.0), fixed) < -80


def test_wmpdr_passes_its_target_and_needs_no_clean_noise_mask():
    level = rng_for("level").random((20, 200)).repeat(10, axis=1) ** 8  # speech is sparse
    image = gaussian(20, 4, 1) * (gaussian(20, 2000) * level.astype(np.float32))[:, None]
    spectra = image + 0.1 * gaussian(20, 4, 1, seed=1) * gaussian(20, 1, 2000) + 0.003 * gaussian(20, 4, 2000)
    mask = np.where(level > 0.3, 0.9, 0.1).astype(np.float32)
    statistics = beamform.covariances(spectra, mask)
    plain, weighted = (
        error_db(beamform.mvdr(spectra, own, 0), image[:, 0])
        for own in (statistics, beamform.weighted_statistics(spectra, mask, statistics))
    )
    assert weighted < min(-20, plain - 6)


def test_the_local_prior_removes_specks_and_fills_patches():
    mask = np.full((40, 20), 0.02, np.float32)
    mask[20:35, 5:15] = 0.9
    mask[5, 10], mask[27, 10] = 0.7, 0.3
    refined = with_local_prior(mask, np.full((40, 1), 0.3))
    assert refined[5, 10] < 0.3 and refined[27, 10] > 0.9


def test_planted_delays_and_levels_are_recovered_and_summed():
    delays, levels = np.array([31.5, 0, 12.25, 60]), np.array([-3.0, -2, 0, -9])
    steering = 10 ** (levels / 20) * np.exp(-1j * np.outer(np.linspace(0, np.pi, 513), delays))
    location = localise(steering[:, :, None] * steering.conj()[:, None] + 1e-3 * np.eye(4))
    np.testing.assert_allclose([location.delays, location.levels], [delays, levels], atol=0.1)
    assert location.nearest == 1  # microphone 2 has the higher gain, but lies further away
    summed = beamform.delay_and_sum(steering[..., None].astype(np.complex64), location.delays)
    np.testing.assert_allclose(summed, np.mean(10 ** (levels / 20)), atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_localisation_finds_each_seat_beside_a_loud_neighbour(seed):
    session, turns, _ = cabin(4, 3, seed, loud_talker_db=10)
    block = one_block([turn._replace(seat=None) for turn in turns], session.far)
    found = {target.turn.speaker: target.location.nearest for target in find_targets(session.far, block, GssSettings())}
    assert found == {turn.speaker: turn.seat for turn in turns}


def test_echo_falls_by_20_db_through_double_talk():
    session, _, _ = cabin(turns_each=12, music=1, echo_db=5)
    left = cancel_echo(session.far, session.references, AecSettings()) - (session.far - session.echo)
    assert power(left) < power(session.echo) / 100


def test_references_that_are_silent_or_unheard_do_no_harm():
    audio, music = cabin(turns_each=12)[0].far, cabin(turns_each=12, music=1, echo_db=5)[0].references
    assert np.array_equal(cancel_echo(audio, np.zeros_like(audio[:2]), AecSettings()), audio)
    assert error_db(cancel_echo(audio, np.resize(music, audio[:2].shape), AecSettings()), audio) < -20


def test_iva_recovers_planted_sources_at_their_own_microphones():
    sources = gaussian(30, 3, 2000) * rng_for("level").exponential(size=(3, 2000)).astype(np.float32)
    gains = np.float32([1, 0.2, 3])[:, None]
    mixing = gains * (np.eye(3, dtype=np.float32) + 0.25 * gaussian(30, 3, 3))
    assert error_db(auxiva(mixing @ sources, 30), mixing.diagonal(0, 1, 2)[..., None] * sources) < -20


def test_dead_and_dependent_channels_are_found():
    first, second, third, _ = cabin()[0].far
    audio = np.stack([np.full_like(first, 0.1), first, second, -0.5 * first, first + second, third, 1e-5 * third[::-1]])
    assert live_channels(audio) == [1, 2, 5] and live_channels(0 * audio) == [0]


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
@pytest.mark.parametrize(
    "settings", [GssSettings(), GssSettings(beamformer="recursive-mvdr", ban=True, reference="max-snr")]
)
def test_torch_gives_what_numpy_gives(device, settings):
    session, turns, _ = cabin()
    block = one_block(turns, session.far)
    tensors = gss(torch.asarray(session.far, device=device), block, settings)
    assert error_db(torch.cat(tensors).cpu().numpy(), np.concatenate(gss(session.far, block, settings))) < -40


@given(
    strategies.lists(
        strategies.tuples(strategies.integers(0, 99 * RATE), strategies.integers(1, 30 * RATE)), max_size=30
    )
)
def test_blocks_are_bounded_and_cover_each_turn_once(spans):
    turns, time = [Turn(str(start % 3), start, start + size) for start, size in spans], np.arange(130.0 * RATE)
    groups = plan_groups(turns, len(time), 10, 2)
    assert sorted(index for group in groups for index in group.turns) == list(range(len(turns)))
    for indices, blocks in groups:
        assert all(block.end - block.start <= 14.1 * RATE for block in blocks)
        cut = [[time[b.start : b.end][turn.start : turn.end].copy() for turn in b.targets] for b in blocks]
        for index, samples in zip(
            indices, cut[0] if len(cut) == 1 else [join_pieces([c[0] for c in cut])], strict=True
        ):
            np.testing.assert_allclose(samples, time[turns[index].start : turns[index].end], rtol=1e-6)
