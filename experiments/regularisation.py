"""A penalty that the metric does not have."""

from typing import NamedTuple

import polars as pl
from matplotlib.figure import Figure

import lossopt
from experiments import drawing
from experiments.running import study
from lossopt.report.marks import BASELINE, TRAINING
from lossopt.report.palette import COLOURS


class Measured(NamedTuple):
    results: lossopt.Results
    means: pl.DataFrame
    """Over the splits, by candidate: its `objective`, and its MSE as `train` and `test`."""

    @property
    def sweep(self) -> pl.DataFrame:
        return self.means.filter(pl.col("candidate").str.starts_with("mse"))

    def of(self, candidate: str, part: str) -> float:
        return self.means.filter(candidate=candidate)[part].item()


def measure() -> Measured:
    results = study("regularisation")
    mse = results.scores.pivot("part", index=["candidate", "fold"], values="value")
    folds = mse.join(results.fits, on=["candidate", "fold"])
    means = folds.group_by("candidate").agg(pl.col("objective", "train", "test").mean())
    return Measured(results, results.candidates.join(means, "candidate", maintain_order="left"))


def finding(found: Measured) -> str:
    best, results = found.sweep.sort("test").row(0, named=True), found.results
    return (
        f"With {results.config['split']['train_rows']} training rows and "
        f"{len(results.models['ols'].coef)} terms, OLS minimises the metric itself: its MSE is "
        f"{found.of('ols', 'train'):.1f} on training rows, but {found.of('ols', 'test'):.1f} on "
        f"held-out rows. An L2 penalty of {best['l2']:g} makes the first worse, "
        f"{best['train']:.1f}, and the second better, {best['test']:.1f}. That penalty was picked "
        "by looking at the held-out rows; `l2: auto` picks one without them, and scores "
        f"{found.of('tuned', 'test'):.1f}. The loss is a means to a good metric on new rows, and "
        "need not equal it."
    )


def draw(found: Measured) -> Figure:
    figure, (loss, train, test) = drawing.panels(1, 3, 3.4)
    keys = drawing.plot(found.results, "sweep", test)
    test.axhline(found.of("tuned", "test"), color=COLOURS[1], label="l2: auto")
    for axes, column in ((loss, "objective"), (train, "train")):
        axes.semilogx(found.sweep["l2"], found.sweep[column], "o", color=COLOURS[0], **TRAINING)
        axes.axhline(found.of("ols", column), **BASELINE)
        axes.set(xlabel="l2", ylim=(0, None))
        drawing.marked_at(axes.xaxis, found.sweep["l2"][::2])
    loss.set(title="The loss that is minimised", ylabel="training MSE + penalty")
    train.set(title="Training rows: a penalty only hurts", ylabel="training MSE")
    test.set(title="Held-out rows: some penalty helps", ylabel="held-out MSE")
    drawing.legend_above(test, *keys)
    return figure
