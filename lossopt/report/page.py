"""The report: one self-contained HTML page, and its figures as files."""

import base64
import functools
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from lossopt.judging.result_tables import ResultTables
from lossopt.report import canvas, curve_figures, fit_figures, scoreboard, verdict_figures
from lossopt.support.wording import number

MOST_TERMS = 60


def files(record: ResultTables) -> dict[str, bytes]:
    images = figures(record)
    page = _template("page.html").render(_context(record, images))
    return {"report.html": page.encode(errors="replace")} | {
        f"figures/{name}.png": data for name, data in images.items()
    }


def fragment(record: ResultTables) -> str:
    """The top of the report, for a notebook."""
    return _template("notebook.html").render(
        _context(record, figures(record, ["loss_against_metric"]))
    )


def figures(record: ResultTables, only: list[str] | None = None) -> dict[str, bytes]:
    """Each figure that applies, as PNG."""
    palette = _palette(record)
    with canvas.styled():
        curves = curve_figures.mean_curves(record)
        makers: dict[str, Any] = {
            "intervals": verdict_figures.intervals,
            "loss_against_metric": functools.partial(
                curve_figures.loss_against_metric, curves=curves
            ),
            "curves": functools.partial(curve_figures.all_curves, curves=curves),
            "gaps": functools.partial(curve_figures.gaps, curves=curves),
            "trade_off": verdict_figures.trade_off,
            "murphy": verdict_figures.murphy,
            "predicted_against_actual": fit_figures.predicted_against_actual,
            "residuals": fit_figures.residuals,
            "coefficients": fit_figures.coefficients,
        }
        drawn = ((name, makers[name](record, palette)) for name in only or makers)
        return {name: canvas.png(figure) for name, figure in drawn if figure}


def _palette(record: ResultTables) -> canvas.Palette:
    return canvas.Palette(record.summary["shown"], scoreboard.marks(record))


def _template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    return jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    ).get_template(name)


def _context(record: ResultTables, images: dict[str, bytes]) -> dict[str, Any]:
    held_out = scoreboard.judged_part(record) == "test"
    fits = record.fits.group_by("candidate").agg(
        pl.col("solver").first(), pl.col("steps").max(), pl.col("parameters").first()
    )
    return {
        "summary": record.summary,
        "palette": _palette(record),
        "held_out": held_out,
        "caption": scoreboard.caption(record),
        "lines": scoreboard.lines(record),
        "training_lines": scoreboard.lines(record, scoreboard.fold_means(record, "train")),
        "reading": scoreboard.reading(record),
        "fits": {row["candidate"]: row for row in fits.iter_rows(named=True)},
        "coefficients": _coefficients(record),
        "images": {name: base64.b64encode(data).decode() for name, data in images.items()},
    }


def _coefficients(record: ResultTables) -> dict[str, list[tuple[str, str]]]:
    """term -> for each candidate shown: its value on all rows, and its spread."""
    terms = ["intercept", *fit_figures.leading_terms(record, MOST_TERMS)]
    chosen = record.coefficients.filter(
        pl.col("candidate").is_in(record.summary["shown"]), pl.col("term").is_in(terms)
    )
    spreads = {
        row[:2]: row[2]
        for row in chosen.group_by("candidate", "term").agg(pl.col("value").std()).iter_rows()
    }
    table: dict[str, list[tuple[str, str]]] = {term: [] for term in terms}
    for label in record.summary["shown"]:
        model = record.models.get(label)
        names = ["intercept", *model.encoder.terms] if model else []
        values = dict(zip(names, [model.intercept, *model.coef], strict=True)) if model else {}
        errors = dict(zip(names, model.standard_errors or [], strict=False)) if model else {}
        for term in terms:
            said = (
                [f"± {number(spreads[label, term])}"]
                if spreads.get((label, term)) is not None
                else []
            )
            said += [f"SE {number(errors[term])}"] if errors.get(term) is not None else []
            table[term].append((number(values.get(term)), ", ".join(said)))
    return table
