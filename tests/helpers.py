import functools
import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import signal

from cabintalk.data.audio import RATE, write_audio
from cabintalk.data.directory import DataDir, Session, write_data_dir
from cabintalk.data.manifests import Supervision, probe_recording
from cabintalk.frontend.blocks import Turn
from cabintalk.scoring.sdr import sdr
from cabintalk.seeding import rng_for
from cabintalk.simulation.conversation import trim_to_speech
from cabintalk.simulation.espeak import Voice, speak
from cabintalk.simulation.session import simulate
from cabintalk.simulation.settings import Scene

ROOT = Path(__file__).resolve().parents[1]
TINY_RECIPE = """
asr:
  model:
    encoder: {front_channels: 4, width: 16, layers: 1, heads: 2, feed_forward: 16, gating_units: 16, kernel: 3}
    decoder: {layers: 1, feed_forward: 16}
    transducer: {width: 16}
  training: {epochs: 1}
"""
PITCHES = {"左": 400, "右": 900, "GO": 1800, "STOP": 3300}
SENTENCES = (
    "please open the window on the left",
    "we are going to the airport now",
    "turn the music down a little more",
    "call my mother when we are home",
)


def run_script(script, *arguments, fails=False, **options):
    """Run one of the repository's scripts. Whether or not it `fails`, it must print no traceback."""
    command = [*([sys.executable] if script.endswith(".py") else []), ROOT / script, *arguments]
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert (result.returncode != 0) == fails, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def beeps(words, scale=1.0):
    """A language of tones: word n sounds from 0.1 + 0.4 n to 0.3 + 0.4 n seconds. `scale` multiplies their pitches."""
    time = np.arange(round(0.2 * RATE)) / RATE
    samples = np.concatenate([np.pad(0.2 * np.sin(2 * np.pi * PITCHES[word] * scale * time), 1600) for word in words])
    return (samples + 0.003 * rng_for(words).standard_normal(len(samples))).astype(np.float32)


def write_clips(folder, clips, **fields):
    """A data directory from {id: (samples, text, speaker)}."""
    sessions = []
    for name, (samples, text, speaker) in clips.items():
        write_audio(file := folder / "audio" / f"{name}.wav", samples)
        recording = probe_recording(name, [file])
        turn = Supervision(name, name, 0, recording.duration, recording.channel, text, speaker=speaker, **fields)
        sessions.append(Session(recording, [turn]))
    write_data_dir(folder, sessions)
    return folder


def beep_data(folder, count, words=("GO", "STOP", "左", "右"), speakers=4):
    rng = rng_for("beep data", folder.name)
    texts = {f"{folder.name}{at:03d}": rng.choice(words, rng.integers(1, 5)).tolist() for at in range(count)}
    clips = {name: (beeps(own), " ".join(own), f"S{at % speakers}") for at, (name, own) in enumerate(texts.items())}
    return write_clips(folder, clips, language="en")


def score_rows(folder):
    return json.loads((folder / "score" / "rows.json").read_text())


def talk(seconds, rng):
    """A speech-like signal: syllables of a gliding buzz and a hiss, each through its own resonances."""
    syllables, time = [], np.arange(RATE // 5) / RATE
    for _ in range(int(seconds * 5) + 1):
        source = signal.sawtooth(2 * np.pi * rng.uniform(120, 260) * (time + rng.uniform(-0.5, 0.5) * time**2))
        source = np.diff(source, prepend=0) + 0.05 * rng.standard_normal(len(time))
        peaks = (signal.iirpeak(rng.uniform(low, 2 * low), 4, RATE) for low in (350, 1000, 2400))
        syllables.append(sum(signal.lfilter(*peak, source) for peak in peaks) * np.hanning(len(time)))
    samples = np.concatenate(syllables)[: round(seconds * RATE)]
    return (0.3 * samples / np.abs(samples).max()).astype(np.float32)


@functools.cache
def cabin(talkers=2, turns_each=4, seed=0, **scene):
    """A simulated session, its turns, and each turn as it was spoken. Cached: change only copies."""
    rng = rng_for("test cabin", seed)
    speech = [[talk(rng.uniform(1.5, 2.5), rng) for _ in range(turns_each)] for _ in range(talkers)]
    session = simulate(speech, Scene(**{"overlap": 0.8, "snr_db": 20, "rumble_db": -10} | scene), rng)
    turns = [Turn(f"S{turn.talker}", turn.start, turn.end, session.seats[turn.talker]) for turn in session.turns]
    return session, turns, [session.dry[turn.talker, turn.start : turn.end] for turn in session.turns]


@functools.cache
def spoken_cabin(talkers, seed=0, **scene):
    """As `cabin`, but with synthetic English, which a VAD takes for speech; and each turn's text."""
    voices = [Voice("en-us", name, pitch, 60, 160) for name, pitch in (("m3", 30), ("f4", 70), ("m1", 50), ("f2", 55))]
    speech = [[trim_to_speech(own, 0) for own in speak(SENTENCES, voice)] for voice in voices[:talkers]]
    session = simulate(speech, Scene(**{"overlap": 0.4, "snr_db": 15, "pause": 1.2} | scene), rng_for("spoken", seed))
    turns = [Turn(f"S{turn.talker}", turn.start, turn.end, session.seats[turn.talker]) for turn in session.turns]
    return session, turns, [SENTENCES[turn.utterance] for turn in session.turns]


def results(work):
    found = json.loads((work / "results.json").read_text())
    return found["data"], {(row["system"], row["set"], row["metric"]): row for row in found["results"]}


def scores_again(work, rows):
    for row in rows.values():
        again = json.loads(run_script("steps/score.py", row["metric"], work / row["ref"], work / row["hyp"]).stdout)
        assert again.items() <= row.items()


def submitted(work, track):
    lines = (work / "submission" / f"track{track}" / "submission.txt").read_text().splitlines()
    assert all(re.fullmatch(r"P\d{4}_0\d\d_\d{6}-\d{6}( \S+)?", line) for line in lines) and lines == sorted(lines)
    return lines


def recognised(work):
    """A run's rows, and every N-best list with its scores, which any change to a weight would move."""
    lists = {file.parent.name: gzip.decompress(file.read_bytes()) for file in work.glob("decode/*/nbest.jsonl.gz")}
    return json.loads((work / "results.json").read_text())["results"], lists


def mean_sdr(dry, outputs):
    return np.mean([sdr(*pair) for pair in zip(dry, outputs, strict=True)])


def at_seats(audio, turns):
    return [audio[turn.seat, turn.start : turn.end] for turn in turns]


def make_data_dir(folder, audio, turns, name="car", text="你好"):
    """A data directory of one session from (channels, samples) and Turns."""
    write_audio(folder / f"{name}.wav", audio)
    recording = probe_recording(name, [folder / f"{name}.wav"])
    supervisions = [
        Supervision(
            f"{name}-{index:03d}",
            name,
            turn.start / RATE,
            (turn.end - turn.start) / RATE,
            recording.channels,
            text,
            "zh",
            turn.speaker,
            custom={} if turn.seat is None else {"seat": turn.seat + 1},
        )
        for index, turn in enumerate(turns)
    ]
    write_data_dir(folder, [Session(recording, supervisions)])
    return folder


def load_turns(folder):
    return [recording.load()[0] for recording in DataDir(folder).recordings()]
