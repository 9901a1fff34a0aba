"""Figures. None needs a screen."""

import io
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave

DET_TICKS = np.array([0.1, 0.5, 1, 2, 5, 10, 20, 40])  # percent
DET_POINTS = 300
CURVE_COLUMNS = 4


def det_figure(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """Each system's miss and false-alarm rates, on the normal deviate scale."""
    figure = Figure(figsize=(6.5, 6), layout="constrained")
    axes, deviate = figure.subplots(), np.vectorize(NormalDist().inv_cdf)
    ticks = deviate(DET_TICKS / 100)
    wanted = np.vectorize(NormalDist().cdf)(np.linspace(ticks[0] - 0.5, ticks[-1] + 0.5, DET_POINTS))
    lines = []
    for number, (misses, false_alarms) in enumerate(curves.values()):
        # A list has up to millions of thresholds; those nearest to a grid on each axis draw the same line.
        kept = np.union1d(np.searchsorted(misses, wanted), np.searchsorted(-false_alarms, -wanted))
        x, y = (deviate(rates[kept].clip(1e-6, 1 - 1e-6)) for rates in (false_alarms, misses))
        lines += axes.plot(x, y, linestyle="-" if number < 10 else "--", linewidth=1.3)
    axes.plot(ticks, ticks, ":", color="grey", linewidth=0.8)
    labels = [f"{tick:g}" for tick in DET_TICKS]
    axes.set(xlim=ticks[[0, -1]], xticks=ticks, xticklabels=labels, xlabel="false alarms (%)")
    axes.set(ylim=ticks[[0, -1]], yticks=ticks, yticklabels=labels, ylabel="misses (%)")
    axes.grid(alpha=0.3)
    axes.legend(lines, [as_text(name) for name in curves], fontsize="small")
    return figure


def as_text(name: str) -> str:
    """Matplotlib would read what stands between dollar signs as a formula."""
    return name.replace("$", r"\$")


def curves_figure(models: Mapping[str, Mapping[str, Sequence[tuple[int, float]]]]) -> Figure:
    """For each model, its named losses by update."""
    rows = -(-len(models) // CURVE_COLUMNS)
    figure = Figure(figsize=(2.7 * CURVE_COLUMNS, 2.1 * rows))
    figure.subplots_adjust(0.06, 0.28 / rows, 0.99, 1 - 0.14 / rows, 0.3, 0.75)
    for number, (name, curves) in enumerate(models.items(), 1):
        axes = figure.add_subplot(rows, CURVE_COLUMNS, number, title=as_text(name), xlabel="update")
        for part, points in curves.items():
            axes.plot(*np.transpose(points), marker=".", markersize=3, label=part, color=f"C{int(part == 'dev')}")
        axes.set(ylim=(0, None), ylabel="loss" if number % CURVE_COLUMNS == 1 else "")
        axes.locator_params(nbins=4)
        axes.legend(fontsize="small", frameon=False)
    return figure


def rounds_figure(rates: Mapping[str, Mapping[int, float]], hours: Mapping[int, float], metric: str) -> Figure:
    """Each model's error rate by round of pseudo-labelling."""
    figure = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, own in rates.items():
        axes.plot(*np.transpose(sorted(own.items())), marker="o", label=as_text(name))
    axes.set_xticks(list(hours), [f"B{number}\n{own:.2f} h" for number, own in hours.items()])
    axes.set(ylim=(0, None), ylabel=f"{metric} (%)")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    return figure


def as_png(figure: Figure) -> bytes:
    figure.savefig(png := io.BytesIO(), format="png", dpi=100)
    return png.getvalue()


def spectrogram_png(log_mels: np.ndarray) -> bytes:
    """(frames, bins), over the 50 dB below its peak."""
    top = float(log_mels.max())
    imsave(png := io.BytesIO(), log_mels.T, top - 11.5, top, "magma", "png", origin="lower")
    return png.getvalue()
