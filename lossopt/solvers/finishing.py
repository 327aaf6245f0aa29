"""From a solver's answer to a Fit: in the caller's columns, with notes."""

from collections.abc import Sequence

import numpy as np

from lossopt.errors import listing
from lossopt.solvers.exact import compensated
from lossopt.solvers.exact import dispatch as exact
from lossopt.solvers.fit import Fit
from lossopt.solvers.preparation import Problems
from lossopt.solvers.problem import Solution
from lossopt.solvers.spec import FitSpec


def finished(problems: Problems, names: Sequence[str], spec: FitSpec, solution: Solution) -> Fit:
    def named(columns: Sequence[int]) -> str:
        return listing(names[column] for column in columns)

    problem, origin, path = problems.of(spec), problems.origin(spec), solution.path or {}
    betas = np.column_stack([*path.values(), solution.beta])
    notes = []
    collinear = solution.basis.collinear() if solution.basis else []
    if solution.basis and collinear:
        betas = solution.basis.shortest(betas, problems.scales)
    elif (
        problem.l1.any() and not (spec.l2 or solution.determined) and solution.status == "converged"
    ):
        betas[:, -1], collinear = exact.shortest_lasso(problem, solution.beta, problems.scales)
    if collinear:
        notes.append(
            f"The data does not determine the coefficients of {named(collinear)}: they "
            "are constant or collinear. Of the equally good solutions this has the least norm."
        )
    if solution.tied:
        notes.append(
            f"The loss has several optima, which differ in {named(solution.tied)}. "
            "This one has the least squared error."
        )
    if spec.may_be_unbounded and (separation := problems.separation):
        notes.append(
            f"There is no finite optimum in {named(separation.columns())}: only zero "
            "targets bear on that, and a log link cannot reach 0. Set l2 for a finite one."
        )
    if origin.any():
        betas[0] = compensated.dot(betas, np.concatenate([[1.0], -origin]))[0]
    betas = np.vstack([betas, np.zeros((problems.rows.width + 1 - len(betas), betas.shape[1]))])
    gap = None
    if solution.excess is not None and solution.status != "diverged":
        gap = problem.gap(solution.objective, solution.excess)
    return Fit(
        coef=betas[1:, -1].copy(),
        intercept=float(betas[0, -1]),
        objective=float(solution.objective),
        gap=None if gap is None else float(gap),
        status=solution.status,
        steps=int(solution.steps),
        loss=problem.loss,
        link=spec.output_link,
        solver=spec.solver.optimizer_name if path else "exact",
        notes=tuple(notes),
        at_bias_limit=solution.at_limit,
        path=dict(zip(path, betas.T, strict=False)),
        best_step=solution.best_step,
    )
