"""The solver settings of a network, with a default for each that the config leaves out."""

import dataclasses

from lossopt.solvers.settings import SELF_PACED, SolverSettings

SMALL_BATCH = 128
BATCH_SIZES = {0: SMALL_BATCH, 2000: 256, 50_000: 512}  # from so many training rows
FEWEST_STEPS, MOST_STEPS, EPOCHS = 2000, 10_000, 20
# Few weights must each move far to make a curve, and their steps are cheap.
FEW_WEIGHTS, STEPS_FOR_FEW = 600, 6000
PATIENCE_SHARE = 0.25  # of the default number of steps
WARMUP = 50  # steps; a small table is fitted within a few dozen, so those must be gentle
RATE_SHARE, LARGEST_SHARE = 5.0, 0.4
"""Of an optimizer's rate for a linear model: the first over the root of the number of weights."""


def with_network_defaults(solver: SolverSettings, rows: int, weights: int) -> SolverSettings:
    """For a network of so many `weights`, with so many training `rows`."""
    batch_size = max(size for least, size in BATCH_SIZES.items() if rows >= least)
    fewest = STEPS_FOR_FEW if weights < FEW_WEIGHTS else FEWEST_STEPS
    # Rounded, so that the folds' curves have the same steps.
    usual_steps = min(max(round(EPOCHS * rows // batch_size, -3), fewest), MOST_STEPS)
    steps = solver.steps or usual_steps + (solver.warmup or 0)
    solver = dataclasses.replace(solver, steps=steps, batch_size=solver.batch_size or batch_size)
    if solver.early_stopping is None:
        solver = dataclasses.replace(solver, early_stopping=int(PATIENCE_SHARE * usual_steps))
    if not isinstance(solver.name, str) or callable(solver.learning_rate):
        return solver
    rate = (
        solver.learning_rate or min(RATE_SHARE / weights**0.5, LARGEST_SHARE) * solver.default_rate
    )
    solver = dataclasses.replace(solver, learning_rate=rate)
    if solver.schedule or solver.name in SELF_PACED:
        return solver
    warmup = min(WARMUP, steps // 10) if solver.warmup is None else solver.warmup
    return dataclasses.replace(solver, schedule="cosine", warmup=warmup)
