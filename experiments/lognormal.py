"""What each loss estimates."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import lognorm

from experiments import drawing
from experiments.running import beta, studies, study
from lossopt.report.marks import FAINT

# For a lognormal target, each loss's best prediction is the median times exp(power · σ²).
POWERS = {"mse": 0.5, "mae": 0.0, "mape": -1.0, "mspe": -1.5}
SHOWN_SIGMA = 0.8


class Measured(NamedTuple):
    multiples: dict[str, dict[float, float]]
    """By loss and σ: the fitted line's height as a multiple of the true median."""
    mape_bias: float
    """At SHOWN_SIGMA."""


def closed_form(loss: str, sigma: float | np.ndarray) -> np.ndarray:
    return np.exp(POWERS[loss] * np.square(sigma))


def measure() -> Measured:
    tables = {s.config["data"]["synthetic"]["noise"]: s for s in studies(study("lognormal"))}
    multiples = {
        loss: {
            sigma: beta(results, loss)[0] / results.summary["truth"]["intercept"]
            for sigma, results in tables.items()
        }
        for loss in POWERS
    }
    return Measured(multiples, tables[SHOWN_SIGMA].score("mape", "bias"))


def finding(found: Measured) -> str:
    multiples = ", ".join(
        f"{loss.upper()} {found.multiples[loss][SHOWN_SIGMA]:.3f} "
        f"({closed_form(loss, SHOWN_SIGMA):.3f})"
        for loss in POWERS
    )
    return (
        "For a lognormal target the best prediction is exp(μ + σ²/2) under MSE, exp(μ) under MAE, "
        "exp(μ − σ²) under MAPE and exp(μ − 1.5σ²) under MSPE. At "
        f"σ = {SHOWN_SIGMA} the fits, as multiples of the median and with the theory in brackets, "
        f"are: {multiples}. MAPE divides each error by its target, so small targets count most: a "
        "forecast between zero and the target costs at most 100%, and one above it has no limit. "
        f"Its predictions add up to {-found.mape_bias:.0%} less than the actual total."
    )


def draw(found: Measured) -> Figure:
    figure, (left, right) = drawing.panels(1, 2, 3.7)
    targets, sigmas = np.linspace(0, 3.5, 300), np.linspace(0, max(found.multiples["mse"]), 50)
    density = lognorm(SHOWN_SIGMA).pdf
    left.fill_between(targets, density(targets), color=FAINT, alpha=0.5, linewidth=0)
    for loss, multiples in found.multiples.items():
        style, at = drawing.LOSSES.point(loss), multiples[SHOWN_SIGMA]
        left.plot([at, at], [0, density(at)], markevery=[1], label=drawing.name_of(loss), **style)
        right.plot(sigmas, closed_form(loss, sigmas), **drawing.LOSSES.line(loss, marker=""))
        right.plot(list(multiples), list(multiples.values()), **drawing.LOSSES.dot(loss))
    left.set(title=f"One target (σ = {SHOWN_SIGMA}), four best predictions", ylabel="density")
    left.set(xlabel="target / its median", xlim=(0, targets[-1]), ylim=(0, None))
    right.set(title="Fits (points) follow the closed forms (lines)", xlabel="σ of log target")
    right.set(ylabel="prediction / median", ylim=(0, None))
    drawing.legend_above(left)
    return figure
