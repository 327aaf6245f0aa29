"""Percentage errors near zero."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import lossopt
from experiments import drawing
from experiments.running import columns, study
from lossopt import losses
from lossopt.report.canvas import ticks
from lossopt.report.marks import GREY, INK, NO_DIFFERENCE
from lossopt.report.palette import COLOURS

FLOOR = 10.0
TARGETS = 10.0 ** np.linspace(2, -3, 21)
DOTS = {"color": GREY, "marker": ".", "linestyle": ""}  # on top of the line of plain MAPE
REMEDIES = {
    "mape": ("MAPE", losses.MAPE(), {"color": drawing.LOSSES.colour("mape")}),
    "dropped": ("MAPE, zeros dropped", losses.MAPE(drop_zeros=True), DOTS),
    "floored": ("MAPE with a floor", losses.MAPE(floor=FLOOR), {"color": COLOURS[5]}),
    "smape": ("sMAPE", "smape", {"color": COLOURS[6]}),
    "wape": ("WAPE", "wape", {"color": drawing.LOSSES.colour("mae")}),
}


class Measured(NamedTuple):
    scores: dict[str, np.ndarray]
    """By remedy: the score of fixed predictions, as one car's distance takes each of TARGETS."""
    dropped_at_zero: float
    bias: dict[str, float]
    """By remedy and for OLS, of training with it on the config's table."""


def measure() -> Measured:
    speed, distance = columns("cars", "speed", "dist")
    predictions = lossopt.ols(speed, distance).predict(speed)

    def judged(remedy: str, last_target: float) -> float:
        targets, metric = np.append(distance[:-1], last_target), REMEDIES[remedy][1]
        [value] = lossopt.evaluate(
            predictions=predictions, targets=targets, metrics=[metric]
        ).values()
        return value

    results = study("near_zero")
    return Measured(
        {remedy: np.array([judged(remedy, target) for target in TARGETS]) for remedy in REMEDIES},
        judged("dropped", 0.0),
        {label: results.score(label, "bias") for label in (*REMEDIES, "ols")},
    )


def finding(found: Measured) -> str:
    last = {remedy: scores[-1] for remedy, scores in found.scores.items()}
    total = {remedy: 1 + bias for remedy, bias in found.bias.items()}
    return (
        "Keep the OLS predictions of cars' stopping distances, and shrink one target from "
        f"{TARGETS[0]:g} to {TARGETS[-1]:g} feet: MAPE goes from {found.scores['mape'][0]:.0%} to "
        f"{last['mape']:,.0%}. Dropping zeros helps only at exactly zero "
        f"({found.dropped_at_zero:.0%}). A floor of {FLOOR:g} under the divisor gives "
        f"{last['floored']:.0%}, sMAPE {last['smape']:.0%} and WAPE {last['wape']:.0%}. Training "
        "suffers too. On a synthetic table with many targets near zero, MAPE predicts "
        f"{total['mape']:.0%} of the actual total, a floored MAPE {total['floored']:.0%}, sMAPE "
        f"{total['smape']:.0%}, and MAE, which trains for WAPE, {total['wape']:.0%}."
    )


def draw(found: Measured) -> Figure:
    figure, (left, right) = drawing.panels(1, 2, 3.7, width_ratios=[1.4, 1])
    for remedy, (name, _, style) in REMEDIES.items():
        left.loglog(TARGETS, found.scores[remedy], label=name, **style)
        right.barh(name, 1 + found.bias[remedy], color=style["color"], height=0.6)
    right.barh("OLS", 1 + found.bias["ols"], color=INK, height=0.6)
    for bar in right.containers:
        right.bar_label(bar, fmt="{:.0%}", padding=3)
    left.set(
        title="Judging: one target of 50 approaches zero",
        ylabel="score of the same OLS fit",
    )
    left.set(xlabel="that target (feet)", xlim=(TARGETS[0], TARGETS[-1]))
    drawing.marked_at(left.xaxis, TARGETS[::4])
    drawing.marked_at(left.yaxis, [0.3, 1, 10, 100, 1000], "{:,.0%}")
    left.legend()
    right.axvline(1, **NO_DIFFERENCE)
    right.set(title="Training: many targets near zero", xlabel="predicted total / actual total")
    right.margins(x=0.2)
    right.invert_yaxis()
    ticks(right.xaxis, percent=True)
    return figure
