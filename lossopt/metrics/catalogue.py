"""Every metric by name."""

import dataclasses
from collections.abc import Callable, Mapping

import numpy as np

from lossopt.errors import InputError, unknown
from lossopt.losses import registry
from lossopt.losses.arrays import is_array, namespace
from lossopt.losses.base import NAMED, Loss
from lossopt.losses.core import MAE, MSE, MSLE, MSPE
from lossopt.losses.families import Percentage
from lossopt.losses.links import LINKS
from lossopt.losses.parameters import hashable
from lossopt.metrics import order
from lossopt.metrics.metric import LossTerm, Metric, Moment, Pairs, Term, one
from lossopt.support.arrays import Floats
from lossopt.support.statistics import ROUNDING

_CONSTANT = "the targets or the predictions are constant"


def of_loss(loss: Loss, name: str = "") -> Metric:
    description = f"mean of {(type(loss).__doc__ or '').splitlines()[0]}" if loss.name else ""
    plain = Metric(
        name or loss.label, description, (LossTerm(loss), one), percent=loss.relative, loss=loss
    )
    return plain.with_loss(lambda same: same)  # divides by the loss's own weights, if it has any


@dataclasses.dataclass(frozen=True)
class _Transformed:
    term: Term
    transform: str

    def __call__(self, pairs: Pairs) -> Floats:
        change = LINKS[self.transform].to_linear
        return self.term(Pairs(change(pairs.predictions), change(pairs.targets), pairs.first))


def training_loss(loss: Loss, transform: str) -> Metric:
    """The mean of a loss that sees transformed predictions and targets."""
    metric = of_loss(loss, "loss")
    terms = tuple(_Transformed(term, transform) for term in metric.terms)
    return dataclasses.replace(metric, terms=terms)


def _root(name: str, loss: Loss) -> Metric:
    return dataclasses.replace(
        of_loss(loss, name),
        description=f"square root of {loss.name}",
        finish=_root_mean,
    )


def _target(pairs: Pairs) -> Floats:
    return pairs.targets


def _target_size(pairs: Pairs) -> Floats:
    return abs(pairs.targets)


def _excess(pairs: Pairs) -> Floats:
    return pairs.predictions - pairs.targets


def _root_mean(total: Floats, weight: Floats) -> Floats:
    return namespace(total).sqrt(total / weight)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / namespace(bottom).where(bottom == 0, np.nan, bottom)


def _beyond_rounding(value: Floats, size: Floats) -> Floats:
    """The value, or NaN where rounding in sums of this size could account for it."""
    xp = namespace(value)
    coarseness = float(xp.finfo(xp.result_type(value)).eps / np.finfo(float).eps)
    return xp.where(abs(value) > ROUNDING * coarseness * size, value, np.nan)


def _bias(excess: Floats, total: Floats, size: Floats) -> Floats:
    return excess / _beyond_rounding(total, size)


def _spread(total: Floats, squares: Floats, weight: Floats) -> Floats:
    """The sum of squares about the mean; NaN where only rounding makes it other than 0."""
    spread = namespace(total).maximum(squares - total * (total / weight), 0)
    return _beyond_rounding(spread, squares)


def _r2(errors: Floats, weight: Floats, y: Floats, yy: Floats) -> Floats:
    return 1 - errors / _spread(y, yy, weight)


def _correlation(
    weight: Floats, p: Floats, y: Floats, pp: Floats, yy: Floats, py: Floats
) -> Floats:
    xp = namespace(weight)
    spreads = xp.sqrt(_spread(p, pp, weight)) * xp.sqrt(_spread(y, yy, weight))
    return xp.clip((py - p * (y / weight)) / spreads, -1, 1)


def _squared_correlation(*sums: Floats) -> Floats:
    return _correlation(*sums) ** 2


def _pearson(name: str, description: str, finish: Callable[..., Floats]) -> Metric:
    return Metric(
        name,
        description,
        (one, *map(Moment, ("p", "y", "pp", "yy", "py"))),
        finish,
        within_model=True,
        better="higher",
        loss=MSE(),
        undefined=_CONSTANT,
    )


METRICS = {
    metric.name: metric
    for metric in (
        _root("rmse", MSE()),
        _root("rmspe", MSPE()),
        _root("rmsle", MSLE()),
        Metric(
            "wape",
            "Σ|r| / Σ|target|",
            (LossTerm(MAE()), _target_size),
            _ratio,
            percent=True,
            loss=MAE(),
            undefined="every target is zero",
        ),
        Metric(
            "median_ae",
            "median of |r|",
            of_all_rows=order.median_error,
            influence=order.median_error_influence,
            best_constant=order.middle_of_shortest_half,
            loss=MAE(),
        ),
        Metric(
            "max_error",
            "largest |r|",
            of_all_rows=order.max_error,
            influence=order.max_error_influence,
            largest_of=order.error_sizes,
            best_constant=order.midrange,
        ),
        Metric(
            "bias",
            "total predicted / total actual − 1",
            (_excess, _target, _target_size),
            _bias,
            better="zero",
            percent=True,
            loss=MSE(),
            undefined="the targets add up to zero",
        ),
        _pearson("pearson_r", "correlation of predictions with targets", _correlation),
        _pearson(
            "pearson_r2", "squared correlation; blind to scale and offset", _squared_correlation
        ),
        Metric(
            "spearman_r",
            "correlation of ranks",
            of_all_rows=order.spearman,
            influence=order.spearman_influence,
            better="higher",
            undefined=_CONSTANT,
        ),
        Metric(
            "r2",
            "1 − SSE/SST",
            (LossTerm(MSE()), one, Moment("y"), Moment("yy")),
            _r2,
            better="higher",
            loss=MSE(),
            undefined="the targets are constant",
        ),
    )
}


def names() -> list[str]:
    """The metrics that are not losses, then the losses."""
    return [*METRICS, *registry.names()]


def as_metric(metric: registry.LossLike) -> Metric:
    """A Metric from a name, or from anything that can be a loss."""
    name = metric.get("name") if isinstance(metric, Mapping) else metric
    if isinstance(name, str) and name in METRICS:
        if isinstance(metric, Mapping) and len(metric) > 1:
            raise InputError(f"the metric {name} takes no parameters")
        return METRICS[name]
    if isinstance(name, str) and name not in NAMED and name not in names():
        raise InputError(unknown("metric", name, names()))
    return of_loss(registry.as_loss(metric))


def distinctly_named(metrics: list[Metric]) -> list[Metric]:
    """Drop repeats, and tell metrics of one name apart by the parameters in which they differ."""
    metrics = list({(metric.name, metric.terms): metric for metric in metrics}.values())
    named = {}
    for metric in metrics:
        rivals = [
            other.loss.settings() for other in metrics if other.name == metric.name and other.loss
        ]
        name = metric.name
        if len(rivals) > 1 and metric.loss:
            for key, value in metric.loss.settings().items():
                differs = any(hashable(other.get(key)) != hashable(value) for other in rivals)
                if differs and (isinstance(value, float) or is_array(value)):
                    name += f"_{key}=" + ",".join(f"{each:g}" for each in np.ravel(value))
        while name in named:
            name += "_"
        named[name] = dataclasses.replace(metric, name=name)
    return list(named.values())


def allowing_zeros(loss: Loss, zero_targets: object) -> Loss:
    """Apply "error", "drop" or {"floor": value} to a percentage loss with no rule of its own."""
    if zero_targets == "drop":
        rule: dict[str, object] = {"drop_zeros": True}
    elif isinstance(zero_targets, Mapping) and zero_targets.keys() == {"floor"}:
        rule = dict(zero_targets)
    elif zero_targets == "error":
        return loss
    else:
        raise InputError(
            f"zero_targets is 'error', 'drop' or {{'floor': 1.0}}, not {zero_targets!r}"
        )
    applies = isinstance(loss, Percentage) and loss.targets == "non-zero"
    return dataclasses.replace(loss, **rule) if applies else loss
