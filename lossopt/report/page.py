"""The report: one self-contained HTML page, and its figures as files."""

import base64
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jinja2
import polars as pl
from matplotlib.figure import Figure

from lossopt.judging.result_tables import ResultTables, in_role
from lossopt.judging.roles import Role
from lossopt.report import (
    canvas,
    curve_figures,
    effect_figure,
    fit_figures,
    grid_boards,
    scoreboard,
    verdict_figures,
)
from lossopt.report.breakdown import breakdowns
from lossopt.support.wording import number

MOST_TERMS = 60
LARGEST_LOG = 700  # e to a larger power overflows


def files(record: ResultTables) -> dict[str, bytes]:
    if record.summary["studies"]:
        return {"report.html": _grid(record).encode(errors="replace")}
    images = figures(record)
    page = _template("page.html").render(_context(record, images))
    return {"report.html": page.encode(errors="replace")} | {
        f"figures/{name}.png": data for name, data in images.items()
    }


def fragment(record: ResultTables) -> str:
    """The top of the report, for a notebook."""
    if record.summary["studies"]:
        return _grid(record)
    return _template("notebook.html").render(
        _context(record, figures(record, ["loss_against_metric"]))
    )


def figures(record: ResultTables, only: list[str] | None = None) -> dict[str, bytes]:
    """Each figure that applies, as PNG."""
    palette = _palette(record)
    with canvas.styled():
        curves = curve_figures.mean_curves(record)
        makers: dict[str, Callable[[ResultTables, canvas.Palette], Figure | None]] = {
            "intervals": verdict_figures.intervals,
            "loss_against_metric": partial(curve_figures.loss_against_metric, curves=curves),
            "curves": partial(curve_figures.all_curves, curves=curves),
            "gaps": partial(curve_figures.gaps, curves=curves),
            "trade_off": verdict_figures.trade_off,
            "murphy": verdict_figures.murphy,
            "predicted_against_actual": fit_figures.predicted_against_actual,
            "residuals": fit_figures.residuals,
            "coefficients": fit_figures.coefficients,
            "effects": effect_figure.effects,
        }
        drawn = ((name, makers[name](record, palette)) for name in only or makers)
        return {name: canvas.png(figure) for name, figure in drawn if figure}


def _grid(record: ResultTables) -> str:
    return _template("grid.html").render(summary=record.summary, means=grid_boards.means(record))


def _palette(record: ResultTables) -> canvas.Palette:
    roles = (in_role(record.summary, role) for role in (Role.BASELINE, Role.CONSTANT))
    return canvas.Palette(record.summary["shown"], scoreboard.marks(record), *roles)


def _template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    return jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    ).get_template(name)


def _context(record: ResultTables, images: dict[str, bytes]) -> dict[str, object]:
    held_out = scoreboard.judged_part(record) == "test"
    training = scoreboard.fold_means(record, "train")
    fits = record.fits.group_by("candidate").agg(
        pl.col("solver").first(), pl.col("steps").max(), pl.col("parameters").first()
    )
    return {
        "summary": record.summary,
        "palette": _palette(record),
        "held_out": held_out,
        "caption": scoreboard.caption(record),
        "lines": scoreboard.lines(record),
        "leading_lines": scoreboard.leading_lines(record),
        "by_form": scoreboard.by_form(record),
        "breakdowns": breakdowns(record),
        "has_frontier": len(record.frontier) > 0,
        "training_lines": scoreboard.lines(record, training) if len(record.fits) else [],
        "reading": scoreboard.reading(record),
        "fits": {row["candidate"]: row for row in fits.iter_rows(named=True)},
        "with_coefficients": fit_figures.with_coefficients(record),
        "coefficients": _coefficients(record),
        "images": {name: base64.b64encode(data).decode() for name, data in images.items()},
    }


def _coefficients(record: ResultTables) -> dict[str, list[tuple[str, str]]]:
    """term -> for each candidate shown: its value on all rows, its error and any factor."""
    terms = ["intercept", *fit_figures.leading_terms(record, MOST_TERMS)]
    table: dict[str, list[tuple[str, str]]] = {term: [] for term in terms}
    for label in fit_figures.with_coefficients(record):
        values, errors = {}, {}
        if (model := record.models.get(label)) and (found := model.predictor.coefficients()):
            names = ["intercept", *model.encoder.terms]
            values = dict(zip(names, found.values, strict=True))
            if found.standard_errors is not None:
                errors = dict(zip(names, found.standard_errors, strict=True))
        for term in terms:
            said = []
            if math.isfinite(errors.get(term, math.nan)):
                said.append(f"SE {number(errors[term])}")
            if record.summary["candidates"][label]["link"] == "log" and term in values:
                said.append(f"×{_factor(values[term])}")
            table[term].append((number(values.get(term)), ", ".join(said)))
    return table


def _factor(coefficient: float) -> str:
    """Near 1, with the digits that tell it from 1."""
    factor = math.exp(min(coefficient, LARGEST_LOG))
    if not 1e-10 < abs(coefficient) < 0.01:
        return number(factor)
    return f"{factor:.{2 - math.floor(math.log10(abs(coefficient)))}f}"
