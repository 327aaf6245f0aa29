"""The figures by name, and the choice of one for the user."""

import inspect
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lossopt.errors import InputError, listing, unknown
from lossopt.judging.result_tables import in_role
from lossopt.judging.roles import Role
from lossopt.report import canvas, scoreboard
from lossopt.report.figures import effects, fits, grid, sweep, training, user_layout, verdict
from lossopt.report.figures.plan import Plan
from lossopt.report.figures.report_layout import laid_out
from lossopt.report.marks import INK
from lossopt.report.palette import COLOURS, Palette
from lossopt.report.selection import OWN_LOSS, Selection
from lossopt.support.wording import counted

FIGURES: dict[str, Callable[..., Plan | None]] = {
    "means": grid.means,
    "training_size": grid.training_size,
    "ranks": grid.ranks,
    "sweep": sweep.sweep,
    "loss_against_metric": training.loss_against_metric,
    "metric_against_loss": training.metric_against_loss,
    "curves": training.curves,
    "gaps": training.gaps,
    "intervals": verdict.intervals,
    "trade_off": verdict.trade_off,
    "murphy": verdict.murphy,
    "predicted_against_actual": fits.predicted_against_actual,
    "residuals": fits.residuals,
    "effects": effects.effects,
    "coefficients": fits.coefficients,
}
"""Each takes a selection and a palette, and gives None if the results lack what it shows."""


def palette_of(chosen: Selection, colours: Sequence[str] = COLOURS, ink: str = INK) -> Palette:
    """A candidate keeps its colour from figure to figure, as far as the colours go round."""
    summary = chosen.whole.summary
    shown = list(dict.fromkeys([*summary["shown"], *chosen.shown]))
    if chosen.asked_candidates and len(shown) - 1 > len(colours):
        shown = chosen.shown
    marks, constant = scoreboard.marks(chosen.whole), in_role(summary, Role.CONSTANT)
    return Palette(shown, marks, chosen.baseline, constant, colours, ink)


def plans(chosen: Selection, names: Sequence[str] = ()) -> Iterator[tuple[str, Plan]]:
    palette = palette_of(chosen)
    for name in names or FIGURES:
        if plan := FIGURES[name](chosen, palette):
            yield name, plan


def available(chosen: Selection) -> list[str]:
    with canvas.quietly():
        return [name for name, _ in plans(chosen)]


def images(chosen: Selection, names: Sequence[str] = ()) -> dict[str, bytes]:
    """The report's figures, as PNG."""
    with canvas.styled():
        return canvas.pngs((name, laid_out(plan)) for name, plan in plans(chosen, names))


def plot(chosen: Selection, name: str, ax: object, options: dict[str, str]) -> Figure:
    axes = [] if ax is None else list(np.ravel(np.asarray(ax, object)))
    if ax is not None and not (axes and all(isinstance(each, Axes) for each in axes)):
        raise InputError("ax is a matplotlib Axes, or a sequence of them")
    with canvas.quietly():
        plan = _plan(chosen, name, axes[0] if axes else None, options)
        if not axes:
            return user_layout.in_new_figure(plan)
        panels = [plan.alone or plan.panels[0]] if len(axes) == 1 else plan.panels
        if len(axes) < len(panels):
            raise InputError(
                f"{name} has {counted(len(panels), 'panel')} here, so give one axes or "
                f"{len(panels)}, not {len(axes)}; candidate=, metric= or dataset= leave fewer"
            )
        keys = plan.keys_alone if len(axes) == 1 and plan.keys_alone else plan.keys
        user_layout.on_axes(panels, keys, axes[: len(panels)])
    figure: Figure = axes[0].get_figure(root=True)
    return figure


def _plan(chosen: Selection, name: str, ax: Axes | None, options: dict[str, str]) -> Plan:
    def usual() -> list[str]:
        return available(Selection(chosen.whole, chosen.study))

    def others() -> str:
        return f"These results have {listing(usual(), most=len(FIGURES))}"

    if name not in FIGURES:
        said = unknown("figure", name, FIGURES).partition("; choose")[0]
        raise InputError(f"{said}{'' if said.endswith('?') else '.'} {others()}")
    if unused := options.keys() - inspect.signature(FIGURES[name]).parameters.keys():
        raise InputError(f"the figure {name} takes no {listing(unused)}")
    if chosen.asked_metric == OWN_LOSS and name != "curves":
        raise InputError(f"metric={OWN_LOSS!r} is for the figure curves")
    palette = palette_of(chosen, *user_layout.colours_and_ink(ax))
    if plan := FIGURES[name](chosen, palette, **options):
        return plan
    if name not in usual():
        raise InputError(f"there is no figure {name}. {others()}")
    parts = (f"{axis}={value!r}" for axis, value in chosen.where.items())
    choice = [*chosen.asked_candidates, *chosen.asked_metrics, *parts]
    raise InputError(f"the figure {name} has nothing to show for {listing(choice)}")
