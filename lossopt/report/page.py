"""The report: one self-contained HTML page, and its figures as files."""

import base64
import math
from pathlib import Path

import jinja2
import polars as pl

from lossopt.judging.result_tables import ResultTables
from lossopt.report import grid_boards, marks, scoreboard
from lossopt.report.breakdown import breakdowns
from lossopt.report.figures import catalogue, fits
from lossopt.report.figures.histories import Histories
from lossopt.report.figures.plan import MOST_PANELS, table_title
from lossopt.report.selection import Selection
from lossopt.support.wording import number

MOST_TERMS = 60
LARGEST_LOG = 700  # e to a larger power overflows


def files(chosen: Selection) -> dict[str, bytes]:
    images = catalogue.images(chosen)
    page = _template("page.html").render(_top(chosen, images) | _details(chosen))
    return {"report.html": page.encode(errors="replace")} | {
        f"figures/{name}.png": data for name, data in images.items()
    }


def fragment(chosen: Selection) -> str:
    """The top of the report, for a notebook."""
    names = ["training_size", "ranks", "means"] if chosen.studies else ["loss_against_metric"]
    return _template("notebook.html").render(_top(chosen, catalogue.images(chosen, names)))


def _template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    return jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    ).get_template(name)


def _top(chosen: Selection, images: dict[str, bytes]) -> dict[str, object]:
    record = chosen.whole
    boards = grid_boards.boards(chosen) if chosen.studies else [scoreboard.board(record)]
    return {
        "summary": record.summary,
        "chosen": chosen,
        "marks": marks,
        "palette": catalogue.palette_of(chosen),
        "boards": [(each, scoreboard.leading_lines(record, each.lines)) for each in boards],
        "by_form": scoreboard.by_form(record) if record.summary["forms"] else None,
        "images": {name: base64.b64encode(data).decode() for name, data in images.items()},
        "training": Histories(chosen),
        "most_panels": MOST_PANELS,
    }


def _details(chosen: Selection) -> dict[str, object]:
    record, study = chosen.whole, chosen.study
    solvers = record.fits.group_by("candidate").agg(
        pl.col("solver").first(), pl.col("steps").max(), pl.col("parameters").first()
    )
    training = None
    if len(record.fits) and chosen.part == "test" and not chosen.studies:
        training = scoreboard.lines(record, scoreboard.training_scores(record))
    return {
        "study": study.summary,
        "first_table": table_title(chosen, chosen.tables[0]) if chosen.studies else "",
        "breakdowns": breakdowns(study),
        "has_frontier": len(study.frontier) > 0,
        "first_fold_only": study.curves["fold"].n_unique() < study.summary["split"]["folds"],
        "training_lines": training,
        "reading": scoreboard.reading(record),
        "fits": {row["candidate"]: row for row in solvers.iter_rows(named=True)},
        "with_coefficients": fits.with_coefficients(chosen),
        "coefficients": _coefficients(study, fits.with_coefficients(chosen)),
    }


def _coefficients(record: ResultTables, labels: list[str]) -> dict[str, list[tuple[str, str]]]:
    """term -> for each candidate: its value on all rows, its error and any factor."""
    terms = ["intercept", *fits.leading_terms(record, MOST_TERMS)]
    table: dict[str, list[tuple[str, str]]] = {term: [] for term in terms}
    for label in labels:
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
