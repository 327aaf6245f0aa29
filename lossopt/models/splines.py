"""The linear form over a smooth basis for each number column."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from lossopt.design.linear_predictor import LinearPredictor
from lossopt.design.matrix import Design
from lossopt.design.predictor import Predict, Predictor
from lossopt.design.spline_basis import Spline, expanded, knot_count, other_terms, spline_for
from lossopt.errors import InputError
from lossopt.models.form import Fitted, ModelForm, Training
from lossopt.models.linear import fit_linear
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats

ROWS_FOR_KNOTS = 100_000
# All splines together get no more terms than this, unless each is down to its fewest knots.
MOST_TERMS = 400


class SplinePredictor(Predictor, frozen=True, eq=False):
    splines: list[Spline]
    linear: LinearPredictor

    def predict(self, design: Design) -> Floats:
        return self.linear.predict(expanded(design, self.splines))

    @classmethod
    def together(cls, predictors: Sequence[Self]) -> Predict:
        splines = predictors[0].splines
        if any(each.splines != splines for each in predictors):
            return Predictor.together(predictors)
        predict = LinearPredictor.together([each.linear for each in predictors])
        return lambda design: predict(expanded(design, splines))

    def upper_limit(self) -> float | None:
        return self.linear.upper_limit()


class Splines(ModelForm):
    """A curve for each number column, with a tuned penalty."""

    name = "splines"
    predictor = SplinePredictor
    knots: int | None = None
    """The most for one column. By default the cube root of the number of rows, from 4 to 16."""

    def __post_init__(self) -> None:
        if self.knots is not None and not (type(self.knots) is int and 3 <= self.knots <= 100):
            raise InputError(
                f"splines: knots must be a whole number from 3 to 100, not {self.knots!r}"
            )

    def with_defaults(self, spec: FitSpec) -> FitSpec:
        has_penalty = spec.l1 or spec.l2 or spec.is_tuned
        return spec if has_penalty else dataclasses.replace(spec, tunes_l2=True)

    def fit(self, training: Training, specs: Sequence[FitSpec]) -> list[Fitted]:
        splines, encoder = self._splines(training), training.encoder
        rows = training.rows.changed(
            lambda block: block._replace(design=expanded(block.design, splines))
        )
        others = other_terms(splines, training.rows.width)
        terms = [encoder.terms[at] for at in others]
        terms += [encoder.terms[each.term] for each in splines for _ in range(each.width)]
        categories = [
            (int(np.searchsorted(others, first)), shares) for first, shares in encoder.categories()
        ]
        fitter = Fitter(rows, terms, standardise=True)
        smooth = dataclasses.replace(training, rows=rows, fitter=fitter)
        models = fit_linear(smooth, specs, categories)

        def wrapped(linear: Predictor) -> Predictor:
            assert isinstance(linear, LinearPredictor)
            return SplinePredictor(splines, linear)

        for model in models:
            model.predictor = wrapped(model.predictor)
            if model.history:
                model.history.predictors[:] = map(wrapped, model.history.predictors)
        return models

    def _splines(self, training: Training) -> list[Spline]:
        rows, terms = training.rows, np.array(training.encoder.numbers(), int)
        affordable = max(3, MOST_TERMS // max(len(terms), 1))
        count = self.knots or min(knot_count(rows.count), affordable)
        values = rows.sample(ROWS_FOR_KNOTS).design.columns(terms).dense()
        found = (
            spline_for(int(term), column, count)
            for term, column in zip(terms, values.T, strict=True)
        )
        return [spline for spline in found if spline]
