"""LightGBM grows trees on a study's losses: once to choose the rounds, and again on all rows."""

from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from lossopt.design.predictor import Predictor, as_given
from lossopt.design.rows import Block, MemoryRows
from lossopt.metrics.catalogue import training_loss
from lossopt.metrics.metric import Metric, badness
from lossopt.metrics.scoring import score
from lossopt.models.form import TOO_FEW_TO_STOP, Fitted, History, Training, reported
from lossopt.models.output import Output
from lossopt.models.trees import Trees
from lossopt.models.trees.boosted_loss import BoostedLoss, NoSlope
from lossopt.models.trees.derivatives import Derivatives
from lossopt.models.trees.predictor import TreePredictor, checksum, load_lightgbm, tree_columns
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats
from lossopt.support.threads import free_cores

if TYPE_CHECKING:
    import lightgbm

PATIENCE = 3.0  # in rounds × learning rate: 30 rounds by default
FEWEST_ROUNDS = 1.0  # likewise. The few rows set aside from a small table can mislead
UNSTOPPED = 5.0  # likewise, where no rows can be set aside
ROWS_PER_LEAF = 1 / 50, 3, 20  # a share of all rows, and its ends
ROWS_PER_LEVEL = 2  # the fewest with which a level is told from the others
LEVELS_IN_SPLIT = 32  # LightGBM's own limit, kept for a category of few levels
TRIES = 20  # at each tree. With few columns, its random thresholds may all leave too small a leaf
VALUES_FOR_THREADS = 1_000_000
CURVE_POINTS = 20


class TreeTraining:
    """Trains each loss of one fold. They share the rows as LightGBM has binned them."""

    def __init__(self, form: Trees, training: Training) -> None:
        self.form, self.training, self.lightgbm = form, training, load_lightgbm()
        self.categories = training.encoder.categories()
        rows = training.rows.everything()
        self.columns = tree_columns(rows.design, self.categories)
        self.rows = Block.of_targets(rows.y, rows.w, rows.exposure)
        self.settings, self.sides = self._settings(), training.set_aside()
        self.all = self._binned()
        if self.all and self.sides:
            self.parts = [self.all.subset(np.flatnonzero(side).tolist()) for side in self.sides]

    def _settings(self) -> dict[str, object]:
        share, fewest, most = ROWS_PER_LEAF
        min_rows = self.form.min_rows or int(np.clip(share * self.rows.size, fewest, most))
        most_levels = max((len(shares) for _, shares in self.categories), default=0)
        return {
            "objective": "none",
            "learning_rate": self.form.learning_rate,
            "num_leaves": self.form.leaves,
            "min_data_in_leaf": min_rows,
            # LightGBM's defaults leave small tables' categories and rare levels unused.
            "min_data_per_group": min_rows,
            "cat_smooth": ROWS_PER_LEVEL,
            "max_cat_threshold": max(LEVELS_IN_SPLIT, most_levels // 4),
            "feature_pre_filter": False,
            # Random thresholds follow a curve more smoothly, but are slow to sort many levels.
            "extra_trees": most_levels <= LEVELS_IN_SPLIT,
            "seed": self.training.seed % 2**31,
            # With these two, the number of threads does not change the trees.
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": free_cores() if self.columns.size > VALUES_FOR_THREADS else 1,
            "verbose": -1,
        }

    def _binned(self) -> "lightgbm.Dataset | None":
        """None if no column can be split, which LightGBM would not train on."""
        if not self.columns.size:
            return None
        levels = list(range(len(self.categories)))
        binned = self.lightgbm.Dataset(
            self.columns, categorical_feature=levels, params=self.settings
        ).construct()
        return binned if any(map(binned.feature_num_bin, range(binned.num_feature()))) else None

    def fit(self, spec: FitSpec) -> Fitted:
        try:
            return self._fitted(spec)
        except NoSlope as error:
            nothing = TreePredictor("", checksum(""), 0, Output("identity", 0.0, 1.0), [])
            return Fitted(nothing, "diverged", solver="lightgbm", notes=[f"{error}"])
        finally:
            self.training.progress(1)

    def _fitted(self, spec: FitSpec) -> Fitted:
        # A scale that was left out is the linear form's, so that all forms train on one loss.
        loss = self.training.fitter.problem(spec).loss if spec.loss.needs_scale else spec.loss
        seen = spec.transformed(self.rows)
        boosted = BoostedLoss(loss, spec.link, seen)
        output = boosted.output
        if spec.target_transform != "identity":
            output = Output(spec.target_transform, output.start, output.scale)
            output = output.guarded(MemoryRows(self.rows))

        trees, rounds, raw, notes = "", 0, np.zeros(seen.size), list[str]()
        if self.all:
            rounds, notes = self._chosen_rounds(boosted, seen, output)
            trees, rounds, raw = self._grown(self.all, Derivatives(boosted, seen), rounds)
        if spec.bias_limit is not None:
            output = output.within_limit(raw, self.rows, spec.bias_limit)
        predictor = TreePredictor(trees, checksum(trees), rounds, output, self.categories)

        # With a transform, it is the rate that the loss sees.
        scored = self.rows if seen is self.rows else self.rows.with_rates(np.asarray)
        objective = _scored(training_loss(loss, spec.target_transform), scored, output, raw)
        history = None
        if self.training.draws_curves and rounds:
            steps = np.unique(np.geomspace(1, rounds, CURVE_POINTS).round().astype(int)).tolist()
            stages: list[Predictor] = [replace(predictor, rounds=step) for step in steps]
            history = History(steps, stages, loss)
        parameters = reported(loss.settings())
        return Fitted(
            predictor, "trained", rounds, objective, None, "lightgbm", parameters, notes, history
        )

    def _chosen_rounds(
        self, boosted: BoostedLoss, seen: Block, output: Output
    ) -> tuple[int, list[str]]:
        """Those at which the deciding metric is best on the rows set aside, and any notes."""
        rate, most, metric = self.form.learning_rate, self.form.rounds, self.training.metric
        counts = boosted.loss.row_weights(seen.y, seen.w)
        if not self.sides or (counts is not None and not np.any(counts[self.sides[0]])):
            return min(round(UNSTOPPED / rate), most), [TOO_FEW_TO_STOP]
        booster = self.lightgbm.Booster(self.settings, self.parts[0])
        booster.add_valid(self.parts[1], "set aside")
        derivatives = Derivatives(boosted, seen.select(self.sides[0]))
        aside = self.rows.select(self.sides[1])

        def judged(raw: Floats, _: object) -> tuple[str, float, bool]:
            return "", badness(metric.better, _scored(metric, aside, output, raw)), False

        least, best = np.inf, min(round(FEWEST_ROUNDS / rate), most)
        fewest = best
        for done in range(1, most + 1):
            if _is_last_round(booster, derivatives) or done > best + PATIENCE / rate:
                return best, []
            if done >= fewest and (value := booster.eval_valid(judged)[0][2]) < least:
                least, best = value, done
        still = f"The trees were still improving after {most:,} rounds; `rounds` allows more."
        return best, [still] if best == most == Trees.rounds else []

    def _grown(
        self, binned: "lightgbm.Dataset", derivatives: Derivatives, rounds: int
    ) -> tuple[str, int, Floats]:
        """The trees as text, their number, and their raw values on the training rows."""
        booster, found = self.lightgbm.Booster(self.settings, binned), []
        for _ in range(rounds):
            if _is_last_round(booster, derivatives):
                break

        def keep(raw: Floats, _: object) -> tuple[str, float, bool]:
            found.append(raw.copy())
            return "", 0.0, False

        booster.eval_train(keep)
        # What follows the trees is only a record, and includes the number of threads.
        trees = "".join(booster.model_to_string().partition("end of trees\n")[:2])
        return trees, booster.num_trees(), found[0]


def _is_last_round(booster: "lightgbm.Booster", derivatives: Derivatives) -> bool:
    """Grow one tree. True if no try found a split."""
    return all(booster.update(fobj=lambda raw, _: derivatives(raw)) for _ in range(TRIES))


def _scored(metric: Metric, rows: Block, output: Output, raw: Floats) -> float:
    return float(score(*as_given(rows, output.predictions(raw)), [metric])[metric.name][0])
