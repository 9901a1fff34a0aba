"""The files of hybrid models and graphs, found without loading numba."""

from pathlib import Path

from cabintalk.errors import InputError
from cabintalk.jobs.step import read_record

GMM, VOCABULARY = "gmm.safetensors", "vocabulary.json"
NETWORK, WEIGHTS = "network.yaml", "network.safetensors"
GRAPH, LABELS = "graph.safetensors", "labels.json"


def is_hybrid(folder: Path) -> bool:
    return (folder / GMM).is_file()


def model_files(folder: Path) -> list[Path]:
    network = [NETWORK, WEIGHTS] if (folder / NETWORK).exists() else []
    return _files(folder, [GMM, VOCABULARY, *network], "hybrid model", "train_gmm.py")


def graph_files(folder: Path) -> list[Path]:
    return _files(folder, [GRAPH, LABELS], "decoding graph", "make_graph.py")


def _files(folder: Path, names: list[str], kind: str, maker: str) -> list[Path]:
    for name in names:
        if not (folder / name).is_file():
            raise InputError(f"{folder} is not a {kind}: it has no {name}; steps/{maker} makes one")
    read_record(folder)
    return [folder / name for name in names]
