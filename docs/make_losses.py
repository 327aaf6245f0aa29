"""Remakes the table in losses.md and figures/losses.png: python docs/make_losses.py"""

import re
from functools import partial
from pathlib import Path

import jax
import numpy as np

from lossopt import losses
from lossopt.losses.registry import BUILT_IN, described
from lossopt.report import canvas, marks
from lossopt.report.figures.plan import Panel, Plan, in_rows
from lossopt.report.figures.report_layout import laid_out
from lossopt.report.palette import COLOURS, key


def table():
    rows = [described(name) for name in BUILT_IN]
    cells = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |\n" for row in cells)


def picture():
    styles = {"loss": COLOURS[0], "gradient": COLOURS[1]}
    keys = [key(label, color=colour) for label, colour in styles.items()]
    p, y = np.linspace(1, 5, 401), np.full(401, 3.0)

    def draw(name, axes):
        loss = losses.get(name, **({"level": 0.8} if name in ("quantile", "expectile") else {}))
        axes.axhline(0, **marks.NO_DIFFERENCE)
        axes.plot(p, loss.per_row(p, y), color=styles["loss"])
        axes.plot(p, jax.vmap(jax.grad(loss))(p, y), color=styles["gradient"])
        canvas.ticks(axes.yaxis)

    rows = in_rows([Panel(partial(draw, name), name) for name in BUILT_IN], 5)
    rows[-1] = [panel._replace(x="prediction, for a target of 3") for panel in rows[-1]]
    return canvas.png(laid_out(Plan(rows, 1.1, keys)))


if __name__ == "__main__":
    page = Path(__file__).with_name("losses.md")
    text = re.sub(r"(?m)^\| Name .*\n(\|.*\n)*", lambda _: table(), page.read_text("utf-8"))
    page.write_text(text, "utf-8")
    with canvas.styled():
        (page.parent / "figures/losses.png").write_bytes(picture())
