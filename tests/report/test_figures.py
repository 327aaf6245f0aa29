"""The figures, measured: what is drawn, where, and in whose style."""

import copy
import dataclasses
import io
from itertools import pairwise
from pathlib import Path

import matplotlib.style
import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text

import lossopt
from lossopt import InputError
from lossopt.report import canvas
from lossopt.report.figures import catalogue
from lossopt.report.figures.report_layout import laid_out
from lossopt.report.selection import Selection

LONG = r"a $\wide$ label_that_goes_on_and_on_for_a_good_while"
PENALTIES = [0.001, 0.01, 0.1, 1.0, 10.0]


@pytest.fixture(scope="module")
def trained():
    return lossopt.Results.load(Path(__file__).parents[1] / "stored" / "format1")


@pytest.fixture(scope="module")
def swept():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, 80)
    y = 3 * x * np.exp(rng.normal(0, 0.2, 80))
    y[0] = 400
    losses = [{"name": "mse", "label": LONG, "l2": PENALTIES, "link": ["identity", "log"]}]
    table = {"x": x, r"$\y$": y}
    return lossopt.compare(
        table, r"$\y$", metric="mae", losses=losses, solver="exact", split={"folds": 2}
    )


@pytest.fixture(scope="module")
def grid():
    return lossopt.run(
        {
            "seed": [0, 1],
            "data": {"dataset": ["engel", "cars"]},
            "split": {"folds": 2, "train_rows": [10, 40]},
            "losses": [{"name": "quantile", "level": [0.3, 0.5]}],
            "metrics": ["mae", "rmse"],
            "solver": "exact",
        }
    )


def drawn(ax, style=None):
    """Each line's (x, y)."""
    lines = [line for line in ax.lines if style in (None, line.get_linestyle())]
    return [line.get_xydata().T for line in lines]


def has_line(ax, x, y, style=None):
    return any(
        np.shape(line) == np.shape([x, y]) and np.allclose(line, [x, y])
        for line in drawn(ax, style)
    )


def cut_off(figure):
    figure.draw_without_rendering()
    inside, texts = figure.bbox.padded(1), [*figure.legends]
    for ax in figure.axes:
        texts += [ax.get_legend(), *(each for each in ax.get_children() if isinstance(each, Text))]
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
            texts += [axis.label, *(tick.label1 for tick in ticks)]
    boxes = {each: each.get_window_extent() for each in texts if each and each.get_visible()}
    return [
        each
        for each, box in boxes.items()
        if box.width and not (inside.contains(*box.min) and inside.contains(*box.max))
    ]


def test_loss_and_metric_are_drawn_at_their_own_values_on_their_own_axes(trained):
    label, metric = trained.curves["candidate"][0], trained.summary["metric"]
    own = trained.curves.filter(candidate=label, step=0)
    start = {
        (name, part): own.filter(metric=name, part=part)["value"]
        for name in ("loss", metric)
        for part in ("train", "test")
    }
    above, below = trained.plot("loss_against_metric", candidate=label).axes
    for ax, name in ((above, "loss"), (below, metric)):
        for style, part in (("-", "test"), (":", "train")):
            assert drawn(ax, style)[0][1][0] == pytest.approx(start[name, part].mean())
    band = below.collections[0].get_paths()[0].vertices
    assert np.ptp(band[band[:, 0] == 0, 1]) == pytest.approx(2 * start[metric, "test"].std())

    [ax] = trained.plot("metric_against_loss", candidate=label).axes
    expected = start["loss", "train"].mean(), start[metric, "test"].mean()
    assert drawn(ax, "-")[0][:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["curves", "loss_against_metric", "metric_against_loss"])
def test_one_axes_gets_the_deciding_metric_with_ols_in_view_and_on_top(trained, name):
    ax = Figure().subplots()
    trained.plot(name, ax)
    scores = trained.scores.filter(candidate="ols", part="test", metric=trained.summary["metric"])
    [ols] = [line for line in ax.lines if line.get_linestyle() == "--"]
    assert ols.get_ydata()[0] == pytest.approx(scores["value"].mean())
    assert ax.get_ylim()[0] < ols.get_ydata()[0] < ax.get_ylim()[1]
    assert all(line.zorder < ols.zorder for line in ax.lines if line is not ols)


def test_the_perfect_line_is_at_45_degrees_in_every_panel_and_residuals_have_a_zero(swept):
    chosen = {"candidate": [swept.best, "ols"]}
    figure = swept.plot("predicted_against_actual", **chosen)
    figure.draw_without_rendering()
    assert len({limits for ax in figure.axes for limits in (ax.get_xlim(), ax.get_ylim())}) == 1
    for ax in figure.axes:
        across, up = np.diff(ax.transData.transform([(5, 5), (15, 15), (400, 400)]), axis=0).T
        assert across == pytest.approx(up) and ax.get_ylim()[1] > 400
    rows = swept.predictions.filter(candidate="ols")
    ax = swept.plot("residuals", **chosen).axes[1]
    assert has_line(ax, rows["predicted"], rows["actual"] - rows["predicted"])
    assert 0 in ax.get_yticks() and ax.get_ylim()[0] < 0 and has_line(ax, [0, 1], [0, 0], "-.")


def test_a_sweep_is_drawn_against_its_values(swept):
    by_penalty, by_link = swept.plot("sweep").axes
    labels = swept.candidates.filter(link="log").sort("l2")["candidate"]
    assert has_line(by_penalty, PENALTIES, [swept.score(label) for label in labels])
    assert by_penalty.get_xscale() == "log"
    assert [each.get_text() for each in by_link.get_xticklabels()] == ["identity", "log"]


def test_a_grid_is_drawn_against_the_rows_that_were_really_trained_on(grid):
    ax = Figure().subplots()
    grid.plot("training_size", ax, dataset="cars", metric="rmse")
    means = [grid.score("ols", "rmse", dataset="cars", train_rows=rows) for rows in (10, 40)]
    assert has_line(ax, [10, 25], means, "--")

    where = {"dataset": "cars", "train_rows": 10}
    [ax] = grid.plot("sweep", **where).axes
    levels = [0.3, 0.5]
    assert has_line(ax, levels, [grid.score(f"quantile_level={at}", **where) for at in levels])

    [ax] = grid.plot("ranks").axes
    row = [each.get_text() for each in ax.get_yticklabels()].index("ols")
    assert has_line(ax, [grid.ranks.filter(candidate="ols", train_rows=40)["rank"].mean()], [row])

    [ax] = grid.plot("residuals", candidate="constant", seed=1, **where).axes
    rows = grid.held_out.filter(seed=1, **where)
    assert has_line(ax, rows["constant"], rows["dist"] - rows["constant"])


def test_long_labels_are_whole_and_inside_the_reports_figures(swept):
    with canvas.styled():
        names = ["intervals", "sweep", "predicted_against_actual"]
        figures = [laid_out(plan) for _, plan in catalogue.plans(Selection(swept, swept), names)]
        assert [cut_off(figure) for figure in figures] == [[], [], []]
    titles = ["".join(ax.get_title("left").split()) for ax in figures[2].axes]
    assert "ols" in titles and set(titles) < {
        "".join(each.split()) for each in swept.summary["shown"]
    }


@pytest.mark.parametrize("name", ["intervals", "murphy"])
def test_it_draws_in_the_users_style_and_touches_nothing_else(swept, name):
    style = {"font.size": 8, "axes.prop_cycle": "cycler(color=['#aa0000', '#00aa00'])"}
    with matplotlib.style.context(["dark_background", style]):
        before, figure = dict(matplotlib.rcParams), Figure((9, 5))
        ax, other = figure.subplots(1, 2)
        place = other.get_position().bounds
        assert swept.plot(name, ax, candidate=swept.summary["shown"][:2]) is figure
        assert dict(matplotlib.rcParams) == before
    assert {to_hex(line.get_color()) for line in ax.lines} - {"#777777"} == {
        *("#aa0000", "#00aa00", "#ffffff")
    }
    assert ax.xaxis.label.get_fontsize() == 8
    assert name == "intervals" or "ols" in ax.get_legend_handles_labels()[1]
    assert figure.axes == [ax, other] and not other.lines and other.get_position().bounds == place
    assert not cut_off(figure)
    figure.tight_layout()
    assert not cut_off(figure)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(text := io.StringIO(), format="svg")
    assert r"$\wide$" in text.getvalue()


def test_a_new_figure_shows_in_a_notebook_and_a_sequence_takes_every_panel(grid):
    assert grid.plot("ranks")._repr_png_().startswith(b"\x89PNG")
    axes = Figure().subplots(1, 2)
    grid.plot("means", axes)
    assert [ax.get_title().split(",")[0] for ax in axes] == ["engel", "cars"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("residual", {}, "did you mean 'residuals'.*have sweep, intervals"),
        ("curves", {}, "there is no figure curves.*have sweep, intervals"),
        ("sweep", {"setting": "l1"}, "unknown swept setting"),
        ("intervals", {"setting": "l2"}, "takes no setting"),
        ("intervals", {"metric": "mea"}, "did you mean 'mae'"),
        ("intervals", {"candidates": "ols"}, "did you mean 'candidate'"),
        ("intervals", {"metric": ["mae", "rmse"]}, "one metric at a time"),
        ("murphy", {"metric": "rmse"}, "nothing to show for rmse"),
        ("intervals", {"seed": 0}, "this is one study"),
        ("intervals", {"ax": "left"}, "matplotlib Axes"),
        ("residuals", {"ax": Figure().subplots(2)}, "has 8 panels"),
    ],
)
def test_a_wrong_choice_is_named(swept, name, options, message):
    with pytest.raises(InputError, match=message):
        swept.plot(name, **options)


def test_markdown_and_latex_hold_the_scores_with_the_best_in_bold(swept, grid):
    lines = swept.table("markdown", metric="mae").splitlines()[2:]
    values = [line.split("|")[-2].strip() for line in lines]
    scores = [swept.score(label) for label in swept.summary["ranking"]]
    assert [float(each.strip("*")) for each in values] == pytest.approx(scores, rel=1e-3)
    assert [each.startswith("**") for each in values] == [each == min(scores) for each in scores]
    assert r"a \$\textbackslash{}wide\$ label\_that" in swept.table("latex")

    seeds = [grid.score("ols", dataset="cars", train_rows=10, seed=seed) for seed in (0, 1)]
    [line] = [each for each in grid.table().splitlines() if "cars (25 rows) | ols" in each]
    mean, sd = map(float, line.replace("*", "").split("|")[3].split("±"))
    assert (mean, sd) == pytest.approx((np.mean(seeds), pl.Series(seeds).std()), abs=0.01)


def test_a_table_has_the_metrics_asked_for_in_their_order(swept, grid):
    one_of_each = {"dataset": "cars", "train_rows": 10}
    for text in (
        swept.table(metric=["rmse", "mae"]),
        grid.table(metric=["rmse", "mae"], **one_of_each),
    ):
        assert text.startswith("| candidate | rmse | mae |\n")
    with pytest.raises(InputError, match="one metric at a time"):
        grid.table(metric=["rmse", "mae"])
    with pytest.raises(InputError, match="unknown metric 'loss'"):
        swept.table(metric="loss")


def test_the_sign_for_a_tie_is_not_used_for_a_small_but_certain_difference():
    y, errors = np.random.default_rng(0).normal(size=(2, 200))
    sizes = {"best": errors, "surely worse": 1.0001 * errors, "shuffled": 1.01 * errors[::-1]}
    predictions = {label: y + each / 10 for label, each in sizes.items()}
    results = lossopt.judge(targets=y, predictions=predictions, metric="mae")
    lines = {line.split("  ")[0]: line for line in repr(results).splitlines()}
    assert "shuffled ≈" in lines and "<0.1%" in lines["surely worse"]
    assert "≈" not in lines["surely worse"]


def test_a_column_wide_figure_holds_its_legend_and_the_names_of_its_rows(trained):
    figure = Figure((3.3, 2.4))
    trained.plot("coefficients", ax := figure.subplots())
    assert not cut_off(figure)
    boxes = [each.get_window_extent() for each in ax.get_yticklabels()]
    assert not any(upper.padded(-1).overlaps(lower) for upper, lower in pairwise(boxes))


def test_least_squares_is_the_contrast_in_a_crowd(trained):
    crowd = copy.deepcopy(trained)
    about, labels = crowd.summary["candidates"], [f"rival {at}" for at in range(7)]
    about |= dict.fromkeys(labels, about["log"]) | {"squares": about["ols"] | {"role": "rival"}}
    crowd.summary["ranking"] = [*labels, "squares", "ols"]
    crowd.summary["shown"] = [*labels, "ols"]
    own = trained.curves.filter(candidate="log")
    copies = [own.with_columns(candidate=pl.lit(label)) for label in [*labels, "squares"]]
    figure = dataclasses.replace(crowd, curves=pl.concat(copies)).plot("metric_against_loss")
    assert [ax.get_title() for ax in figure.axes] == [*labels[:3], "squares"]


def test_long_labels_leave_fewer_columns_across_a_latex_table(swept):
    assert len(swept.summary["metrics"]) > 1
    assert r"\begin{tabular}{lr}" in swept.table("latex")
    assert swept.table("latex", candidate="ols").count("candidate &") == 1
