"""What the losses of one fold have in common: a network's start, its inputs and its rows."""

from collections.abc import Iterable, Iterator, Sequence

import jax
import numpy as np
from msgspec.structs import replace

from lossopt.design.matrix import Dense
from lossopt.design.predictor import as_given
from lossopt.design.rows import Block, MemoryRows
from lossopt.errors import InputError
from lossopt.metrics.metric import badness
from lossopt.metrics.scoring import score
from lossopt.models.form import BUILT_IN, Training
from lossopt.models.network.defaults import SMALL_BATCH
from lossopt.models.network.form import Network, Weights
from lossopt.models.network.inputs import Inputs
from lossopt.models.network.targets import ideal_values, knee_for
from lossopt.models.network.traced import traced
from lossopt.models.output import Output
from lossopt.solvers.gradient.device_rows import padded_width
from lossopt.solvers.gradient.objectives import LossSignature
from lossopt.solvers.gradient.trainer import shuffled
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats, Positions

MOST_INPUTS = 1000  # more are slow, and mostly rare levels, which a network only memorises
SAMPLE_ROWS, SAMPLE_VALUES = 10_000, 2**23  # enough to judge a score, or the columns' spreads
DRAWN_VALUES, MOST_DRAWN_STEPS = 2**22, 500  # of the mini-batches that are made ready at once
START_SPREAD = 1.5  # a random start is scaled down to this, since it is noise to be trained away


class NetworkFold:
    def __init__(self, network: Network, training: Training, specs: Sequence[FitSpec]) -> None:
        _require_few_inputs(network, training)
        self.network, self.training, rows = network, training, training.rows
        self.features = padded_width(rows.width) if network.allows_padding else rows.width
        if network.name not in BUILT_IN:
            traced.cache_clear()  # its code may read a variable that has changed since last time
        self.traced = traced(network, self.features, training.seed)
        self.inputs = Inputs.learned(
            rows.sample(SAMPLE_VALUES // (rows.width + 1)).design, self.features
        )
        self.sample = rows.sample(SAMPLE_ROWS)
        self.sample_inputs = self.inputs.of(self.sample.design)
        self.knee = knee_for(self.sample, self.sample_inputs)
        self.first_values = self.values(self.traced.start, self.sample_inputs)
        if not np.isfinite(self.first_values).all():
            raise InputError(f"{network.name}: apply gives NaN or infinity before any training")
        self.traced.require_separate_rows(self.values)
        problems = map(training.fitter.problem, specs)
        self.signatures = tuple(dict.fromkeys(map(LossSignature.of, problems)))
        self.kept = np.arange(rows.count)
        """The rows that are not set aside."""
        if masks := training.set_aside():
            self.kept, aside = map(np.flatnonzero, masks)
            self._aside = MemoryRows(rows.take(aside)).sample(SAMPLE_ROWS)
            self._aside_inputs = self.inputs.of(self._aside.design)
        self.can_stop = masks is not None
        self._starts: dict[tuple[str, bool], Weights] = {}

    def start(self, output: Output, stops_early: bool) -> Weights:
        """The same for all losses of one link."""
        if (key := (output.link, stops_early)) not in self._starts:
            rows = self.training.rows
            rows = MemoryRows(rows.take(self.kept)) if stops_early else rows
            block = rows.sample(SAMPLE_ROWS)
            ideal = Block(
                Dense(self.inputs.of(block.design)),
                ideal_values(output, block),
                block.exposed(block.weights),
            )
            weights = self.network.first_weights(self.traced.start, ideal)
            self._starts[key] = [np.asarray(each, np.float32) for each in weights]
        return self._starts[key]

    def values(self, weights: Weights, X: Floats) -> Floats:
        return self.network.trained_values(weights, X, self.training.seed)

    def from_start(self, output: Output) -> Output:
        """Changed so that the untrained network is near the flat model, however it was drawn."""
        scale = output.scale / max(float(self.first_values.std()) / START_SPREAD, 1.0)
        start = output.start - scale * float(self.first_values.mean())
        return replace(output, start=start, scale=scale)

    def badness(self, path: Iterable[Weights], output: Output) -> list[float]:
        """Of each set of weights, by the deciding metric, on the rows set aside."""
        values = np.array([self.values(weights, self._aside_inputs) for weights in path])
        metric = self.training.metric
        scores = score(*as_given(self._aside, output.predictions(values)), [metric])[metric.name]
        return [badness(metric.better, each) for each in scores.tolist()]

    def batches(self, size: int, stops_early: bool) -> Iterator[tuple[jax.Array, Positions]]:
        """The inputs and the positions of many steps' rows at a time.

        They are gathered here, so that the compiled loop never sees how many rows a fold has.
        """
        design = self.training.rows.everything().design
        kept = self.kept if stops_early else np.arange(design.height)
        if size > SMALL_BATCH:  # a small one may repeat rows, which keeps its shape in every fold
            size = min(size, len(kept))
        steps = int(np.clip(DRAWN_VALUES // (size * (self.features + 1)), 1, MOST_DRAWN_STEPS))
        for drawn in shuffled(len(kept), steps * size, np.random.default_rng(self.training.seed)):
            positions = kept[drawn]
            if self.sample.size == design.height:
                X = self.sample_inputs.astype(np.float32).take(positions, axis=0)
            else:
                X = self.inputs.of(design.select(positions)).astype(np.float32)
            yield (
                jax.device_put(X.reshape(steps, size, self.features)),
                positions.reshape(steps, size),
            )


def _require_few_inputs(network: Network, training: Training) -> None:
    if (width := training.rows.width) > MOST_INPUTS:
        widest = max(training.encoder.blocks, key=lambda block: block.width)
        raise InputError(
            f"{network.name} is a network, which takes at most {MOST_INPUTS:,} encoded columns. "
            f"This table has {width:,}, of which {widest.source!r} has {widest.width:,}. Leave "
            "such columns out, or use another model, such as linear"
        )
