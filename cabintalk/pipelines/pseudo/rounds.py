"""The rounds. Each is a chain of ordinary steps under one folder, so a stopped run resumes where it was."""

import functools
import logging
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from cabintalk.asr.decode import decode, find_model
from cabintalk.asr.fuse import FUSION, fuse
from cabintalk.asr.settings import AsrSettings, FusionSettings, ModelSettings, SearchSettings
from cabintalk.asr.train import train_asr, training_features
from cabintalk.config import load_settings
from cabintalk.data.batching import Source
from cabintalk.data.directory import DataDir
from cabintalk.data.features import read_summary
from cabintalk.errors import InputError
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.launch import side_by_side
from cabintalk.pipelines.pseudo.label import Teacher, filter_labels, label_batch
from cabintalk.pipelines.pseudo.settings import PseudoSettings, RoundModel
from cabintalk.pipelines.pseudo.split import split_pools
from cabintalk.report.results import SCORE, score_decode

MODELS = ("ssl", "fbank")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rounds:
    out: Path
    settings: PseudoSettings
    options: RunOptions
    supervised: Sequence[Path] = ()  # data or feature directories
    dev: Path | None = None  # tunes the fusion
    test: Path | None = None  # is only scored
    teacher: str = ""  # labels the first batch, in place of models trained on `supervised`
    initial: Path | None = None  # what the first models start from
    gpus: int = 0

    def run(self, pools: Sequence[Path]) -> list[Path]:
        """Train and score PLG0, PLG1 and so on. Returns the feature directories that the last was trained on."""
        if not self.teacher and not (self.supervised and self.dev):
            raise InputError("the first labels need a source; give --train and --dev, or a pretrained --teacher")
        if not self.settings.batches:
            raise InputError("`batches` is empty, so there is no round to run; give their sizes, such as [1, 1, 1]")
        for folder in filter(None, (self.dev, self.test)):
            DataDir(folder)
        batches = split_pools(pools, self.out / "batches", self.settings.batches, self.options)
        self._forget_scores_after(len(batches))
        teacher = self._pretrained() if self.teacher else self.train_round(0, [])
        labelled: list[Path] = []
        for number in range(1, len(batches) + 1):
            labelled = [] if self.settings.relabel else labelled
            for batch in batches[len(labelled) : number]:
                name = f"{batch.name}_by_PLG{number - 1}"
                label_batch(teacher, batch, labels := self.out / f"labels_{name}", self.options)
                filter_labels(batch, labels, self.out / name, self.settings.filter, self.options)
                labelled.append(self.out / name)
            teacher = self.train_round(number, labelled)
        return [self._features(folder, folder.name, ModelSettings()) for folder in labelled]

    def _forget_scores_after(self, last: int) -> None:
        """Those of an earlier run with more rounds would stay in the results. Its models and transcripts are kept."""
        for folder in self.out.glob(f"*_PLG*/{SCORE}"):
            if (found := re.search(r"_PLG(\d+)", folder.parent.name)) and int(found[1]) > last:
                shutil.rmtree(folder)

    def _pretrained(self) -> Teacher:
        model, device = find_model(self.teacher), self.settings.decode.device
        search = self.settings.decode if model.kind == "trained" else SearchSettings(device=device)
        for set_name, data in self._tests():
            decode(self.teacher, data, self.out / f"{set_name}_PLG0", search, self.options)
            score_decode(data, self.out / f"{set_name}_PLG0", ["PLG0"], set_name, self.options)
        return Teacher([model], search)

    def train_round(self, number: int, labelled: Sequence[Path]) -> Teacher:
        log.info("round %d", number)
        plans = [self._plan(name, number, labelled) for name in MODELS]  # features first: both read them
        is_local, options = self.options.cmd.partition(" ")[0].endswith("run.py"), self.options
        lanes = 1 if is_local and (options.nj == 1 or self.gpus) else len(MODELS)
        options = replace(options, nj=options.nj // lanes) if is_local else options
        side_by_side([functools.partial(plan, options) for plan in plans], lanes)
        fusion = FusionSettings()
        for set_name, data in self._tests():
            systems, fused = [self._folder(set_name, number, name) for name in MODELS], self._folder(set_name, number)
            fuse(systems, fused, fusion, data if set_name == "dev" else None, self.options)
            score_decode(data, fused, [f"PLG{number}"], set_name, self.options)
            fusion = load_settings(fused / FUSION, FusionSettings)
        models = [find_model(str(self._folder("exp", number, name))) for name in MODELS]
        return Teacher(models, self.settings.decode, fusion)

    def _plan(self, name: str, number: int, labelled: Sequence[Path]) -> Callable[[RunOptions], None]:
        """Make one model's features, and return what trains and scores it."""
        both: RoundModel = getattr(self.settings, name)
        is_first, exp = number == bool(self.teacher), self._folder("exp", number, name)
        settings: AsrSettings = both.first if is_first else both.later
        if settings.model == ModelSettings():
            settings = msgspec.structs.replace(settings, model=both.first.model)
        given = [self._features(own, f"train{at}", settings.model) for at, own in enumerate(self.supervised, 1)]
        found = [self._features(own, own.name, settings.model) for own in labelled]
        weight = supervised_weight(_seconds(given), _seconds(found), self.settings.supervised_share)
        sources = [*(Source(own, weight) for own in given), *map(Source, found)]
        dev = self._features(self.dev, "dev", settings.model) if self.dev else sources[0].folder
        initial = self.initial if is_first else self._folder("exp", number - 1, name)

        def train_and_score(options: RunOptions) -> None:
            train_asr(sources, dev, exp, settings, options, initial=initial, gpus=self.gpus)
            for set_name, data in self._tests():
                decode(str(exp), data, out := self._folder(set_name, number, name), self.settings.decode, options)
                score_decode(data, out, [f"PLG{number}-{name}"], set_name, options)

        return train_and_score

    def _features(self, source: Path, name: str, model: ModelSettings) -> Path:
        return training_features(source, self.out / "features" / name, model, self.options)

    def _tests(self) -> list[tuple[str, Path]]:
        return [(name, data) for name, data in (("dev", self.dev), ("eval", self.test)) if data]

    def _folder(self, kind: str, number: int, name: str = "") -> Path:
        return self.out / f"{kind}_PLG{number}{name and '-'}{name}"


def supervised_weight(supervised: float, pseudo: float, least_share: float) -> float:
    """How often an epoch shows the supervised seconds, so that they make up `least_share` of it or more."""
    return round(max(1.0, least_share / (1 - least_share) * pseudo / supervised), 2) if supervised else 1.0


def _seconds(folders: Sequence[Path]) -> float:
    return sum(
        summary.seconds if (summary := read_summary(folder)) else sum(cut.duration for cut in Source(folder).cuts())
        for folder in folders
    )
