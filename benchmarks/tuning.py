"""A study of one loss with a tuned penalty, as a multiple of the same study's time without it.

python benchmarks/tuning.py [SOLVER [KEY [SHAPE ...]]]
"""

import functools
import sys

from tables import SHAPES, table
from timing import best_of, header, row

import lossopt

LOSSES = {"mse": "rmse", "mae": "mae", "huber": "mae", "mape": "mape", "poisson": "rmse"}


def seconds(frame, loss, solver, **penalty):
    settings = {"losses": [{"name": loss} | penalty], "metrics": [LOSSES[loss]], "solver": solver}
    return best_of(functools.partial(lossopt.compare, frame, "y", **settings), 2.0, most=2)[0]


def main(solver="exact", key="l2", *shapes):
    header(f"`{key}: auto`, solver {solver}", *LOSSES)
    for shape in shapes or ("small", "usual"):
        frame = table(*SHAPES[shape])
        ratios = (
            seconds(frame, loss, solver, **{key: "auto"}) / seconds(frame, loss, solver)
            for loss in LOSSES
        )
        row(f"{frame.height:,} × {frame.width - 1}", *(f"{ratio:.1f}×" for ratio in ratios))


if __name__ == "__main__":
    main(*sys.argv[1:])
