"""Scores one fold's fits: final metrics, curves along each path, and what intervals will need."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lossopt.losses import domains
from lossopt.losses.arrays import Array, double_precision
from lossopt.losses.base import Loss
from lossopt.losses.core import MAE
from lossopt.losses.links import LINKS
from lossopt.metrics.catalogue import METRICS, of_loss
from lossopt.metrics.metric import LossTerm, Metric, Pairs, Term, one
from lossopt.metrics.scoring import Models, predicted, score, term_sums
from lossopt.model import Fit
from lossopt.recipe import Recipe
from lossopt.rows import Block, MemoryRows
from lossopt.study.folds import Fold
from lossopt.study.outcome import Outcome
from lossopt.workshop import Workshop

ROWS_FOR_ORDER_CURVES = 20_000
EXTREMES = 8
HEAVY_ROWS = 100


def add_scores(
    fold: Fold, metrics: Sequence[Metric], fits: Sequence[Fit], outcomes: Sequence[Outcome]
) -> None:
    models = _final(fits, fold)
    units = fold.split.unit_count if "test" in fold.parts else 0
    summed = [metric for metric in (METRICS["bias"], *metrics) if not metric.whole]
    terms = [one, *(term for metric in summed for term in metric.terms)]
    # Sums of squares are taken about one target in every fold, so that the folds' sums add up.
    first = list(fold.parts.values())[-1].head._replace(y=np.array([fold.typical_target]))
    by_part = {}
    for part, rows in fold.parts.items():
        by_part[part] = sums = term_sums(rows, models, terms, units, first)
        totals = {term: values.sum(axis=1) if units else values for term, values in sums.items()}
        values = {metric.name: metric.value(totals) for metric in summed}
        values |= score(rows, models, [metric for metric in metrics if metric.whole])
        for index, outcome in enumerate(outcomes):
            outcome.scores[part] = {name: float(found[index]) for name, found in values.items()}
    if not units:
        return
    held_out, trained = by_part["test"], by_part["train"]
    for metric in summed:
        overall = metric.unit_influence([held_out[term] + trained[term] for term in metric.terms])
        for index, outcome in enumerate(outcomes):
            outcome.sums[metric.name] = [held_out[term][index] for term in metric.terms]
            outcome.influence_everywhere[metric.name] = overall[index]
    for index, outcome in enumerate(outcomes):
        outcome.shares = held_out[one][0] / held_out[one][0].sum()
        if of_order := [metric for metric in metrics if metric.influence]:
            judged = predicted(fold.parts["test"], models.part(slice(index, index + 1)))
            weights = judged.weighted(np.ones(judged.size))
            for metric in of_order:
                assert metric.influence
                with double_precision():
                    per_row = metric.influence(judged.X[:, 0], judged.y, weights / weights.sum())
                outcome.order_influence[metric.name] = np.bincount(judged.units, per_row, units)


def add_curves(
    fold: Fold,
    workshop: Workshop,
    metrics: Sequence[Metric],
    trained: Sequence[tuple[Recipe, Fit, Outcome]],
) -> None:
    """Score each recorded step. Runs of one problem are scored together."""
    groups: dict[object, list[tuple[Recipe, Fit, Outcome]]] = {}
    for each in trained:
        if each[1].path:
            groups.setdefault(workshop.problem(each[0]), []).append(each)
    for group in groups.values():
        recipe, problem = group[0][0], workshop.problem(group[0][0])
        betas = np.array([beta for _, fit, _ in group for beta in fit.path.values()])
        models = Models(betas, [recipe.output_link] * len(betas), fold.safeguards)
        ends = np.cumsum([len(fit.path) for _, fit, _ in group])[:-1]
        loss = _training_loss(problem.loss, recipe.target_transform)
        summed = [metric for metric in metrics if not metric.whole]
        for part, rows in fold.parts.items():
            if part == "train" and recipe.output_link != "identity":
                # Training minimises the loss of the bare formula, without the safeguards.
                values = score(workshop.rows, models._replace(safeguards=None), [loss])
                values |= score(rows, models, summed)
            else:
                values = score(rows, models, [loss, *summed])
            if of_order := [metric for metric in metrics if metric.whole]:
                values |= score(MemoryRows(rows.sample(ROWS_FOR_ORDER_CURVES)), models, of_order)
            if part == "train":
                with np.errstate(all="ignore"):
                    values["loss"] = values["loss"] + [problem.penalty(beta) for beta in betas]
                if (optimum := workshop.optimum(recipe)) is not None:
                    values["gap"] = np.maximum(values["loss"] - optimum, 0) / problem.gap_scale(
                        optimum
                    )
            for name, found in values.items():
                for (_, fit, outcome), own in zip(group, np.split(found, ends), strict=True):
                    outcome.curve_steps = list(fit.path)
                    outcome.curves.setdefault(part, {})[name] = own


@dataclasses.dataclass(frozen=True)
class _Transformed:
    term: Term
    transform: str

    def __call__(self, pairs: Pairs) -> Array:
        change = LINKS[self.transform].to_linear
        return self.term(Pairs(change(pairs.predictions), change(pairs.targets), pairs.first))


def _training_loss(loss: Loss, transform: str) -> Metric:
    metric = of_loss(loss, "loss")
    if transform == "identity":
        return metric
    return dataclasses.replace(
        metric, terms=tuple(_Transformed(term, transform) for term in metric.terms)
    )


def add_predictions(
    fold: Fold,
    metrics: Sequence[Metric],
    fits: Sequence[Fit],
    outcomes: Sequence[Outcome],
    size: int,
) -> None:
    """A bounded picture of the judged rows: an even sample, and the extremes of all rows."""
    part = "test" if "test" in fold.parts else "train"
    rows, models = fold.parts[part], _final(fits, fold)
    sample = rows.sample(size)
    with double_precision():
        predictions = models.predict(sample.X)
    weights = sample.weighted(np.ones(sample.size))
    restricted = {each.checked_loss.predictions for each in metrics if each.checked_loss} - {"real"}
    outside = {domain: domains.OUTSIDE[domain] for domain in restricted}
    error = metrics[0].terms[0] if metrics[0].checked_loss else LossTerm(MAE())
    cap = fold.limits[1] if fold.limits else np.nan

    def measure(block: Block) -> _Extremes:
        predictions = models.predict(block.X)
        targets = np.broadcast_to(block.y, predictions.shape)
        errors = block.weighted(error(Pairs(predictions, block.y, (0, 0))))
        positions = np.broadcast_to(block.start + np.arange(block.size), predictions.shape)
        counted = [predictions == cap, *(test(predictions) for test in outside.values())]
        return _Extremes(
            _farthest(np.stack([targets, predictions], axis=1)),
            _heaviest(errors, positions, targets),
            errors.sum(axis=1),
            np.array([np.count_nonzero(each, axis=1) for each in counted]),
        )

    found, table_rows = rows.sum(measure, _Extremes.joined), fold.table_rows(part)
    found.heaviest[:, 1] = table_rows[found.heaviest[:, 1].astype(int)]
    for index, outcome in enumerate(outcomes):
        outcome.sample = np.stack([sample.y, predictions[index], weights])
        outcome.extremes, outcome.heaviest = found.farthest[index], found.heaviest[index]
        outcome.judged, outcome.total_error = rows.count, float(found.total_error[index])
        outcome.capped, *counts = found.counts[:, index].tolist()
        outcome.outside = dict(zip(outside, counts, strict=True))


class _Extremes(NamedTuple):
    farthest: Array
    heaviest: Array
    total_error: Array
    counts: Array

    def joined(self, other: "_Extremes") -> "_Extremes":
        heaviest = np.concatenate([self.heaviest, other.heaviest], axis=2)
        return _Extremes(
            _farthest(np.concatenate([self.farthest, other.farthest], axis=2)),
            _heaviest(*heaviest.swapaxes(0, 1)),
            self.total_error + other.total_error,
            self.counts + other.counts,
        )


def _heaviest(errors: Array, *facts: Array) -> Array:
    """For each model its largest errors, and these facts about their rows."""
    count = min(HEAVY_ROWS, errors.shape[1])
    chosen = np.argpartition(errors, -count, axis=1)[:, -count:]
    return np.stack([np.take_along_axis(each, chosen, axis=1) for each in (errors, *facts)], axis=1)


def _farthest(pairs: Array) -> Array:
    """Of (model, target or prediction, row): the largest errors, and the ends of both ranges."""
    count = min(EXTREMES, pairs.shape[2])
    errors = np.argpartition(np.abs(pairs[:, 0] - pairs[:, 1]), -count, axis=1)[:, -count:]
    chosen = np.concatenate([errors, pairs.argmin(axis=2), pairs.argmax(axis=2)], axis=1)
    return np.take_along_axis(pairs, chosen[:, None], axis=2)


def _final(fits: Sequence[Fit], fold: Fold) -> Models:
    """A diverged fit scores NaN, not some huge number."""
    betas = [fit.beta * (np.nan if fit.status == "diverged" else 1) for fit in fits]
    return Models(np.array(betas), [fit.link for fit in fits], fold.safeguards)


def for_fold(metric: Metric, workshop: Workshop) -> Metric:
    """The metric with any scale set, and predictions outside its domain given a stand-in."""
    loss = metric.checked_loss
    if loss is None:
        return metric
    clip = {"real": None, "above -1": 0.0, "non-negative": 0.0}.get(loss.predictions, np.inf)
    if clip == np.inf:
        clip = workshop.rows.sum(
            lambda block: float(block.y.min(initial=np.inf, where=block.y > 0)), min
        )
    scaled = workshop.problem(Recipe(loss)).loss if loss.needs_scale else loss
    return metric.with_loss(lambda _: scaled, clip)
