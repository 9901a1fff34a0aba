#!/usr/bin/env python3
"""Localisation, echo cancellation and AuxIVA, each on its own, beside simpler rules and other toolkits.

SPEECH is a folder with utterances.tsv.
"""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
from measure import cpu_time, use_one_thread
from scipy.optimize import linear_sum_assignment
from sessions import SPLITS, BenchmarkSession, above_rumble, short_turns
from ssspy.bss.iva import AuxLaplaceIVA

from cabintalk.data.audio import RATE
from cabintalk.data.augment import power
from cabintalk.frontend.aec import cancel_echo
from cabintalk.frontend.beamform import max_snr_reference
from cabintalk.frontend.blocks import plan_groups
from cabintalk.frontend.gss import find_targets
from cabintalk.frontend.iva import auxiva
from cabintalk.frontend.settings import EnhanceSettings
from cabintalk.frontend.stft import IVA_STFT
from cabintalk.jobs.command import plain_parser, run_command
from cabintalk.report.table import markdown_table

DEFAULTS = EnhanceSettings()
Sessions = Callable[[str, float, int], list[BenchmarkSession]]  # scene, minutes each, how many


def localisation(sessions: Sessions) -> str:
    rows = []
    for scene in ("usual", "hard", "moving", "loud"):
        hits = np.array([hit for session in sessions(scene, 1, 12) for hit in _microphone_choices(session)])
        rows.append([scene, str(len(hits)), *(f"{share:.1%}" for share in hits.mean(0))])
    return markdown_table(["scene", "turns", "localisation", "loudest microphone", "maximum SNR"], rows)


def _microphone_choices(session: BenchmarkSession) -> list[list[bool]]:
    """For each turn, whether each rule picks the microphone at its seat. No rule is told the seat."""
    turns, hits = session.turns, []
    references = session.simulated.references
    audio = session.audio if references is None else cancel_echo(session.audio, references, DEFAULTS.aec)
    for group in plan_groups(
        [turn._replace(seat=None) for turn in turns], audio.shape[1], DEFAULTS.block, DEFAULTS.context
    ):
        (block,) = group.blocks
        own = audio[:, block.start : block.end]
        for index, target in zip(group.turns, find_targets(own / abs(own).max(), block, DEFAULTS.gss), strict=True):
            loudest = np.square(above_rumble(own[:, target.turn.start : target.turn.end])).sum(1).argmax()
            choices = target.location.nearest, loudest, max_snr_reference(target.statistics)
            hits.append([choice == turns[index].seat for choice in choices])
    return hits


def echo_cancellation(sessions: Sessions) -> str:
    """Whatever the output holds besides the echo-free input counts as echo, so harm to speech counts too."""
    rows = []
    for scene in ("music", "moving"):
        figures = []
        for session in sessions(scene, 1.1, 4):
            echo, references = session.simulated.echo, session.simulated.references
            assert echo is not None and references is not None
            output, seconds = cpu_time(functools.partial(cancel_echo, session.audio, references, DEFAULTS.aec))
            left, talk = output - (session.audio - echo), np.zeros(echo.shape[1], bool)
            for turn in session.turns:
                talk[turn.start : turn.end] = True
            removed = [10 * np.log10(power(echo[:, part]) / power(left[:, part])) for part in (~talk, talk)]
            sdrs = [_seat_sdr(session, audio) for audio in (session.audio, output, session.audio - echo)]
            figures.append([*removed, *sdrs, echo.shape[1] / RATE / seconds])
        rows.append([scene, *(f"{value:.1f}" for value in np.mean(figures, axis=0))])
    header = ["scene", "dB removed in pauses", "in double talk", "SDR before", "after", "with no music", "x real time"]
    return markdown_table(header, rows)


def _seat_sdr(session: BenchmarkSession, audio: np.ndarray) -> float:
    outputs = {index: audio[turn.seat, turn.start : turn.end] for index, turn in enumerate(session.turns)}
    return float(session.sdr(outputs)[:, 1].mean())


def independent_vector_analysis(sessions: Sessions) -> str:
    """All take the same spectra (F, D, T). Each is scored on the best assignment of outputs to talkers."""
    iterations = DEFAULTS.iva.iterations
    contenders: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "cabintalk": lambda spectra: auxiva(spectra, iterations),
        "pyroomacoustics": lambda spectra: pra.bss.auxiva(
            np.ascontiguousarray(spectra.transpose(2, 0, 1)), n_iter=iterations
        ).transpose(1, 2, 0),
        "ssspy": lambda spectra: AuxLaplaceIVA(record_loss=False)(
            np.ascontiguousarray(spectra.swapaxes(0, 1)), n_iter=iterations
        ).swapaxes(0, 1),
    }
    rows, cases = [], sessions("hard", 1, 2)
    for name, separate in contenders.items():
        timed = [cpu_time(functools.partial(separate, IVA_STFT.forward(512 * session.audio))) for session in cases]
        sdr = np.mean([_best_sdr(session, sources) for session, (sources, _) in zip(cases, timed, strict=True)])
        rows.append([name, f"{sum(seconds for _, seconds in timed):.1f}", f"{sdr:.1f}"])
    return markdown_table(["AuxIVA", "CPU s", "SDR above 150 Hz"], rows)


def _best_sdr(session: BenchmarkSession, sources: np.ndarray) -> float:
    talkers = np.array([turn.talker for turn in session.simulated.turns])
    scores = []
    for source in sources.astype(np.complex64).swapaxes(0, 1):
        samples = IVA_STFT.inverse(source, 0, session.audio.shape[1])
        sdrs = session.sdr({index: samples[turn.start : turn.end] for index, turn in enumerate(session.turns)})[:, 1]
        scores.append([sdrs[talkers == talker].mean() for talker in np.unique(talkers)])
    return float(np.array(scores)[linear_sum_assignment(scores, maximize=True)].mean())


def main() -> None:
    parts = {"localisation": localisation, "aec": echo_cancellation, "iva": independent_vector_analysis}
    parser = plain_parser(__doc__)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("--split", choices=SPLITS, default="eval")
    parser.add_argument("--only", choices=list(parts))
    args = parser.parse_args()
    use_one_thread()

    def sessions(scene: str, minutes: float, count: int) -> list[BenchmarkSession]:
        return [short_turns(args.speech, scene, minutes, args.split, seed) for seed in range(count)]

    for name in [args.only] if args.only else parts:
        print(parts[name](sessions), end="\n\n", flush=True)


if __name__ == "__main__":
    run_command(main)
