"""The solver settings of a network, with a default for each that the config leaves out."""

import dataclasses

from lossopt.solvers.settings import SELF_PACED, SolverSettings

FEWEST_STEPS, MOST_STEPS, EPOCHS = 2000, 10_000, 20
SMALL_BATCH, LARGE_BATCH, MANY_ROWS = 128, 512, 50_000
PATIENCE_SHARE = 0.25  # of the default number of steps
WARMUP = 50  # steps; a small table is fitted within a few dozen, so those must be gentle
RATE_SHARE = 0.1  # of the optimizer's rate for a linear model, whose coordinates are ideal


def for_network(solver: SolverSettings, rows: int) -> SolverSettings:
    """For a table with this many training `rows`."""
    batch_size = LARGE_BATCH if rows > MANY_ROWS else SMALL_BATCH
    usual_steps = min(max(EPOCHS * rows // batch_size, FEWEST_STEPS), MOST_STEPS)
    steps = solver.steps or usual_steps + (solver.warmup or 0)
    solver = dataclasses.replace(solver, steps=steps, batch_size=solver.batch_size or batch_size)
    if solver.early_stopping is None:
        solver = dataclasses.replace(solver, early_stopping=int(PATIENCE_SHARE * usual_steps))
    if not isinstance(solver.name, str) or callable(solver.learning_rate):
        return solver
    rate = solver.learning_rate or RATE_SHARE * solver.default_rate
    solver = dataclasses.replace(solver, learning_rate=rate)
    if solver.schedule or solver.name in SELF_PACED:
        return solver
    warmup = min(WARMUP, steps // 10) if solver.warmup is None else solver.warmup
    return dataclasses.replace(solver, schedule="cosine", warmup=warmup)
