"""Trains one network with each loss: from the same start, and on the same mini-batches."""

from collections.abc import Sequence

import jax
import numpy as np
from msgspec.structs import replace

from lossopt.design.predictor import Unavailable
from lossopt.design.rows import MemoryRows
from lossopt.losses.arrays import double_precision
from lossopt.models.form import TOO_FEW_TO_STOP, Fitted, History, Training, reported
from lossopt.models.network.defaults import with_network_defaults
from lossopt.models.network.fold import NetworkFold
from lossopt.models.network.form import Network, NetworkPredictor, Weights
from lossopt.models.network.objective import NetworkLoss, Scaling
from lossopt.models.network.targets import Targets
from lossopt.solvers.gradient import loop
from lossopt.solvers.gradient.descent import DIVERGED, spaced
from lossopt.solvers.gradient.device_rows import DeviceRows
from lossopt.solvers.gradient.objectives import MeanLoss
from lossopt.solvers.gradient.stopping import EarlyStopping
from lossopt.solvers.settings import FINAL_FRACTION
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats, Positions
from lossopt.support.threads import in_parallel, single_threaded_blas

ADAM_MEMORY = 0.99  # a shorter one damps the rare batches that hold a skewed target's tail
ELEMENTWISE = ("adam", "adamw", "sgd", "rmsprop")
"""These cannot tell one vector from many arrays, and one is quicker to compile and to update."""
RECENCY = 10  # an average covers about the latest tenth of the steps
RECORDS_PER_DOUBLING = 1.5  # fewer than a linear model has, since each is dearer to score
RUNAWAY = 1000  # in a network's values, of which the targets span a few


def train(network: Network, training: Training, specs: Sequence[FitSpec]) -> list[Fitted]:
    """Each loss is a run of its own, so its numbers do not depend on the others."""
    with double_precision(), single_threaded_blas():
        fold = NetworkFold(network, training, specs)
        runs = [_Run(fold, spec) for spec in specs]
        alike: dict[tuple[int, bool], list[_Run]] = {}
        for run in runs:
            alike.setdefault((run.batch_size, run.stopping is not None), []).append(run)
        for key, group in alike.items():
            batches = fold.batches(*key)
            while left := [run for run in group if not run.has_ended]:
                drawn = next(batches)
                in_parallel(lambda work: _Run.advance(*work), [(run, *drawn) for run in left])
        return in_parallel(_Run.result, runs)


class _Run:
    """One loss's way through training. Its methods may be called on any thread."""

    def __init__(self, fold: NetworkFold, spec: FitSpec) -> None:
        self.fold, self.bias_limit, training = fold, spec.bias_limit, fold.training
        size = sum(leaf.size for leaf in fold.traced.start)
        self.solver = solver = with_network_defaults(spec.solver, training.rows.count, size)
        assert solver.steps and solver.batch_size
        self.batch_size, self.rates = solver.batch_size, solver.rates(solver.steps)[:, None]
        problem = training.fitter.problem(spec)
        self.targets = Targets(spec, problem, training.rows.everything(), fold.knee)
        self.output = fold.from_start(self.targets.output)
        low, high = self.targets.bounds
        self.scaling = Scaling(
            self.output.start,
            self.output.scale,
            self.output.knee,
            low,
            high,
            *self.targets.gain_and_steepest(),
        )
        usual = {"b2": ADAM_MEMORY} if solver.optimizer == "adam" else {}
        self.optimizer = loop.Optimizer.of(solver, training.seed, **usual)
        on_log_axis = {0} | spaced(0, solver.steps, per_doubling=RECORDS_PER_DOUBLING)
        self.stopping, self.checked = None, set[int]()
        if solver.early_stopping and fold.can_stop:
            self.stopping = EarlyStopping(solver.early_stopping)
            self.checked = on_log_axis | spaced(0, solver.steps, self.stopping.interval)
        self.drawn = on_log_axis if training.draws_curves else set()
        if self.drawn and solver.record_every:
            self.drawn = {0} | spaced(0, solver.steps, solver.record_every)
        self.path: dict[int, Weights] = {}
        self.unscored: dict[int, Weights] = {}
        self.best = start = fold.start(self.targets.output, self.stopping is not None)
        one_run = [leaf[None] for leaf in start]
        if solver.optimizer in ELEMENTWISE:
            one_run = [np.concatenate(start, axis=None)[None]]
        self.position = loop.begin(self.optimizer, one_run, self.rates[0].astype(np.float32), 1)
        self._observe(0, start)

    @double_precision()
    def advance(self, X: jax.Array, positions: Positions) -> None:
        """Take a step on each of these mini-batches, unless training ends sooner."""
        began, last = self.steps, len(self.rates)
        ahead = np.minimum(began + np.arange(len(positions)), last - 1)
        # Early stopping judges an average of the latest steps, or it would pick out lucky noise.
        shares = (RECENCY / (RECENCY + ahead)).astype(np.float32) if self.stopping else None
        plan = loop.Plan(self.rates[ahead].astype(np.float32), np.zeros_like(ahead), None, shares)
        objective, plan = jax.device_put((self._objective(X, positions, ahead / last), plan))
        reached = (ahead + 1).tolist()
        for step in sorted(
            {*self.checked.intersection(reached), *self.drawn.intersection(reached), reached[-1]}
        ):
            self.position = loop.advance(self.optimizer, objective, plan, self.position, step)
            records = [np.asarray(leaf)[0, 0] for leaf in self.position.records]
            self._observe(step, self.fold.traced.unpacked(records))
            if self.has_ended:
                break
        self.fold.training.progress(((last if self.has_ended else self.steps) - began) / last)

    def _objective(self, X: jax.Array, positions: Positions, elapsed: Floats) -> NetworkLoss:
        problem, rows = self.targets.problem, self.targets.rows
        sizes = problem.flat_error_sizes[1:] if problem.loss.shrinks_smoothing else (0.0, 0.0)
        widths = np.outer(FINAL_FRACTION**elapsed, sizes)
        loss = MeanLoss.of([problem], self.fold.signatures, widths)
        exposure = None if rows.exposure is None else rows.exposure[positions]
        batches = DeviceRows(
            X, *jax.device_put((rows.y[positions], rows.weights[positions], exposure))
        )
        return NetworkLoss(self.fold.traced, loss, np.array(self.scaling), batches)

    def _observe(self, step: int, weights: Weights) -> None:
        self.steps, self.latest, stopping = step, weights, self.stopping
        self.has_ended = step == len(self.rates) or not np.isfinite(weights[0]).all()
        if step in self.checked:
            self.unscored[step] = weights
        if not stopping:
            self.best = weights
        elif self.has_ended or step - stopping.best_step >= stopping.patience:
            self._check(stopping)
        if step in self.drawn or (self.drawn and self.has_ended):
            self.path[step] = weights

    def _check(self, stopping: EarlyStopping) -> None:
        """Steps are scored together, which is cheaper, once their scores could end the training."""
        if not (waiting := self.unscored):
            return
        scores = self.fold.badness(waiting.values(), self.output)
        for step, badness in zip(waiting, scores, strict=True):
            stopping.check(step, badness)
        self.best, self.unscored = waiting.get(stopping.best_step, self.best), {}
        self.has_ended |= stopping.stopped_at is not None

    @double_precision()
    def result(self) -> Fitted:
        problem = self.targets.problem
        fitted = Fitted(Unavailable(), "diverged", self.steps, solver=self.solver.optimizer_name)
        fitted.parameters = reported(problem.loss.settings())
        if self.path:
            models = [self._model(weights) for weights in self.path.values()]
            fitted.history = History(list(self.path), [*models], problem.loss)
        if self._has_diverged():
            return fitted
        # In float64, as it will be once it has been saved and read.
        model = self._model([each.astype(float) for each in self.best], exactly=True)
        fitted.predictor, fitted.status = model.with_probe(), "trained"
        fitted.objective = self.targets.mean_loss(model.output.linear(self._values(self.best)))
        if self.stopping:
            fitted.record_best_step(self.stopping.best_step)
        elif self.solver.early_stopping:
            fitted.notes = [TOO_FEW_TO_STOP]
        return fitted

    def _model(self, weights: Weights, exactly: bool = False) -> NetworkPredictor:
        """Within any bias limit: on a sample of the training rows, or `exactly` on all."""
        fold = self.fold
        model = fold.network.with_weights(weights, fold.training.seed, fold.inputs, self.output)
        if self.bias_limit is None:
            return model
        rows = fold.training.rows if exactly else MemoryRows(fold.sample)
        values = np.concatenate(
            rows.map_reduce(lambda block: [model.values(fold.inputs.of(block.design))])
        )
        if not np.isfinite(values).all():
            return model
        return replace(
            model, output=self.output.within_limit(values, rows.everything(), self.bias_limit)
        )

    def _has_diverged(self) -> bool:
        """A safeguard can hide that from the loss, so the values themselves are looked at too."""
        targets, flat, values = self.targets, self.targets.output, self._values(self.latest)
        first = targets.mean_loss(flat.linear(np.zeros_like(values)))
        last = targets.mean_loss(self.output.linear(values))
        moved = self.output.scale * np.abs(values - self.fold.first_values)
        near = np.median(moved) <= RUNAWAY * flat.scale
        return not (near and last - first <= DIVERGED * targets.problem.gap_scale(first))

    def _values(self, weights: Weights) -> Floats:
        """Those of the sample's rows."""
        return self.fold.values(weights, self.fold.sample_inputs).astype(float)
