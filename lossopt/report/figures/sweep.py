"""The score against the value of a swept setting."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from lossopt.errors import InputError, unknown
from lossopt.judging import across_studies
from lossopt.judging.result_tables import AXES
from lossopt.metrics.metric import badness
from lossopt.report import scoreboard
from lossopt.report.figures import scales
from lossopt.report.figures.labels import name_columns, short
from lossopt.report.figures.plan import (
    MOST_PANELS,
    Panel,
    Plan,
    baseline_key,
    in_rows,
    spread_key,
    table_title,
)
from lossopt.report.marks import GREY, SPREAD, SPREAD_BAR, LineStyle
from lossopt.report.palette import Palette, key
from lossopt.report.selection import Selection
from lossopt.support.arrays import Floats

MOST_LINES = 8
ROOM = 2.4  # inches, the width of the narrowest panel
NOT_SETTINGS = {"candidate", "loss", "model", "role", *AXES}
BEATEN = LineStyle(color=GREY, marker=".", markeredgewidth=0, linestyle="", alpha=0.5, zorder=1)

Settings = dict[str, dict[str, object]]
"""candidate -> setting -> value, for the settings that differ within its sweep."""


def sweep(chosen: Selection, palette: Palette, setting: str | None = None) -> Plan | None:
    """A panel for each swept setting or, with several tables, for each table."""
    swept = _swept(chosen)
    values: dict[str, list[object]] = {}
    for own in swept.values():
        for name, value in own.items():
            values[name] = list(dict.fromkeys([*values.get(name, []), value]))
    if not values:
        return None
    if setting is not None and setting not in values:
        raise InputError(unknown("swept setting", setting, values))
    names = sorted(values, key=lambda name: (not _are_numbers(values[name]), -len(values[name])))
    tables = chosen.tables[:MOST_PANELS] or [""]
    names = [setting] if setting else names[: 1 if len(tables) > 1 else MOST_PANELS]
    lines = {name: _lines(chosen, swept, name) for name in names}
    titles = list(dict.fromkeys(title for each in lines.values() for title in each))
    colours = Palette(titles, colours=palette.cycle)

    def draw(table: str, name: str, ax: Axes) -> None:
        scores, is_number = _scores(chosen, table), _are_numbers(values[name])
        level = scores[chosen.baseline][0]
        drawn = {
            title: [label for label in labels if label in scores]
            for title, labels in lines[name].items()
        }
        pairs = [scores[label] for labels in drawn.values() for label in labels]
        seen = scales.competitive_scores(np.reshape(pairs, (-1, 2)), [level], chosen.about)
        scales.frame(ax, "y", seen, chosen.about["percent"])
        _value_axis(ax, values[name])
        for index, (title, labels) in enumerate(drawn.items()):
            x = np.array([swept[label][name] for label in labels], object)
            if not is_number:  # side by side within a value's column
                offset = 0.5 * ((index + 0.5) / len(drawn) - 0.5)
                x = np.array([values[name].index(each) + offset for each in x])
            points = np.column_stack([x, np.reshape([scores[each] for each in labels], (-1, 2))])
            style = colours.line(title, chosen.part) if is_number else colours.dot(title)
            _draw_line(ax, points.astype(float), style, chosen.about["better"])
        if np.isfinite(level):
            ax.axhline(level, **palette.line(chosen.baseline, marker=""))

    panels = [
        Panel(
            partial(draw, table, name), table and table_title(chosen, table), name, chosen.scored()
        )
        for table in tables
        for name in names
    ]
    keys = [key(title, **colours.line(title, chosen.part)) for title in titles]
    keys.append(baseline_key(chosen, palette))
    if chosen.seeds > 1:
        keys.append(spread_key(f"{chosen.seeds} seeds"))
    elif (folds := chosen.study.summary["split"]["folds"]) > 1:
        keys.append(spread_key(f"{folds} folds"))
    elsewhere = set(titles) - set(lines[names[0]])
    alone = [each for each in keys if each.get_label() not in elsewhere]
    return Plan(in_rows(panels, 3), 2.8, keys, keys_alone=alone)


def _swept(chosen: Selection) -> Settings:
    about = chosen.whole.summary["candidates"]
    sweeps: dict[str, list[dict[str, object]]] = {}
    table = chosen.whole.candidates.unique("candidate", keep="first", maintain_order=True)
    for row in table.iter_rows(named=True):
        if (name := about[row["candidate"]]["sweep"]) and chosen.includes(row["candidate"]):
            sweeps.setdefault(name, []).append(row)
    names = [name for name in table.columns if name not in NOT_SETTINGS]
    found: Settings = {}
    for rows in sweeps.values():
        varied = [name for name in names if len({row[name] for row in rows} - {None}) > 1]
        for row in rows:
            found[str(row["candidate"])] = {
                name: row[name] for name in varied if row[name] is not None
            }
    return found


def _lines(chosen: Selection, swept: Settings, setting: str) -> dict[str, list[str]]:
    """The candidates on each line. If the other settings make too many, their best is shown."""
    about = chosen.whole.summary["candidates"]
    apart: dict[str, list[str]] = {}
    together: dict[str, list[str]] = {}
    for label in chosen.ranking:
        if setting in swept.get(label, {}):
            name, others = about[label]["sweep"], swept[label].keys() - {setting}
            said = [f"{each}={_text(swept[label][each])}" for each in sorted(others)]
            apart.setdefault(", ".join([name, *said]), []).append(label)
            best = f"{name}, best {' and '.join(sorted(others))}" if others else name
            together.setdefault(best, []).append(label)
    lines = apart if len(apart) <= MOST_LINES else together
    return dict(sorted(list(lines.items())[:MOST_LINES]))


def _scores(chosen: Selection, table: str) -> dict[str, tuple[float, float]]:
    """Each candidate's score, and its standard deviation over the seeds or else the folds."""
    if chosen.studies:
        means = across_studies.at_largest(chosen.means).filter(dataset=table, metric=chosen.metric)
        scores, spreads = dict(means["candidate", "mean"].iter_rows()), means["candidate", "sd"]
    else:
        scores = scoreboard.overall(chosen.whole)[chosen.metric]
    if chosen.seeds < 2:
        folds = chosen.rows_of("scores", table).filter(part=chosen.part, metric=chosen.metric)
        spreads = folds.group_by("candidate").agg(pl.col("value").std())
    return {label: (scores[label], sd or 0.0) for label, sd in spreads.iter_rows()}


def _draw_line(ax: Axes, points: Floats, style: LineStyle, better: str) -> None:
    """`points` has rows of place, score and spread. The line joins the best at each place."""
    points = points[np.lexsort((badness(better, points[:, 1]), points[:, 0]))]
    leads = np.diff(points[:, 0], prepend=-np.inf) > 0
    x, score, sd = np.clip(points[leads], -1e30, 1e30).T
    ax.plot(x, score, **style)
    if not leads.all():
        ax.plot(*points[~leads, :2].T, **BEATEN)
    low, high = ax.get_ylim()
    sd = np.where((low <= score) & (score <= high), sd, np.nan)
    if style["linestyle"]:
        ax.fill_between(x, score - sd, score + sd, color=style["color"], **SPREAD)
    else:
        ax.vlines(x, score - sd, score + sd, style["color"], **SPREAD_BAR)
    scales.point_beyond(ax, x, score, style["color"])


def _value_axis(ax: Axes, values: list[object]) -> None:
    """Logarithmic if the values are spread more evenly that way."""
    if not _are_numbers(values):
        name_columns(ax, [short(_text(value), 30) for value in values], ROOM)
        return
    numbers = np.sort(np.array(values, float))
    positive = numbers[numbers > 0]
    is_log = numbers[0] >= 0 and len(positive) > 1 and positive[-1] >= 8 * positive[0]
    if is_log and len(positive) > 2:
        plain, logs = np.diff(positive), np.diff(np.log(positive))
        is_log = logs.max() / logs.sum() < plain.max() / plain.sum()
    if is_log and numbers[0] == 0:
        scales.from_zero(ax, positive[0], positive[-1])
    else:
        scales.frame(ax, "x", numbers, most=5, log_ratio=1 if is_log else np.inf)


def _are_numbers(values: list[object]) -> bool:
    return all(type(each) in (int, float) and np.isfinite(np.array(each)) for each in values)


def _text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
