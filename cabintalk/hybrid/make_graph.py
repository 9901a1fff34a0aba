"""The step that builds a decoding graph from a model's lexicon and tree and an n-gram model."""

import logging
from pathlib import Path

import msgspec

from cabintalk.errors import InputError
from cabintalk.files import save_arrays, write_json
from cabintalk.hybrid.files import GRAPH, LABELS, model_files
from cabintalk.jobs.command import RunOptions
from cabintalk.jobs.step import Step, Workspace
from cabintalk.lm.model import lm_files
from cabintalk.lm.ngram import read_arpa

log = logging.getLogger(__name__)


class Labels(msgspec.Struct):
    tying: str  # of the models that can search the graph
    spoken: list[tuple[str, int]]  # for each label, its word and how many phones it has


def make_graph(folder: Path, lm: Path | None, out: Path, options: RunOptions) -> None:
    """Without `lm`, from the model's own trigram of its transcripts."""
    inputs, (arpa, *others) = model_files(folder)[:2], lm_files(lm or folder)
    if others:
        raise InputError(f"{lm} is an LSTM; give an n-gram model, and the LSTM to steps/rescore.py")

    def body(workspace: Workspace) -> None:
        from cabintalk.hybrid.graph import lm_graph
        from cabintalk.hybrid.model import GmmHmm

        model = GmmHmm.load(folder)
        phones, spoken, missing = lm_graph(read_arpa(arpa), model.vocabulary)
        if not spoken:
            raise InputError(f"{folder} can pronounce no word of {arpa}; give a model of words in its language")
        workspace.report_skipped([f"{word} is not in the lexicon, or has a phone never trained" for word in missing])
        graph = phones.in_context(model.tree)
        save_arrays(workspace.dir / GRAPH, graph._asdict())
        write_json(workspace.dir / LABELS, Labels(model.tying, list(spoken)))
        log.info("%s: %d nodes, %d arcs", out, len(graph.pdfs), len(graph.targets))

    Step("make_graph", out, None, [*inputs, arpa]).run(body, options)
