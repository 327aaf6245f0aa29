"""A network as JAX sees it: arrays to train, and a checked function of them."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from lossopt.errors import InputError
from lossopt.losses.arrays import namespace
from lossopt.models.network.form import Network, Weights
from lossopt.support import forks
from lossopt.support.arrays import Floats

Leaf = TypeVar("Leaf", np.ndarray, jax.Array)

ROWS_AT_ONCE = 1024  # few enough for a layer's values to stay in cache
TRIAL_ROWS = 37  # a prime, which a layer's width is unlikely to equal
KEY_RANGE = 2**31
MIXING = 1e-3  # of a value: more than rounding could change it by


class Traced:
    """Equal to another if both trace to the same program, which is then compiled only once."""

    def __init__(self, network: Network, features: int, seed: int) -> None:
        forks.require_jax()
        self.network, self.features = network, features
        with self._blamed("init"), jax.enable_x64(False):
            tree = network.init(jax.random.key(seed % KEY_RANGE), features)
        self._leaves, self._structure = jax.tree.flatten(tree)
        # A plain float is a parameter in a container, but a setting in a module.
        loose = jax.tree.leaves(tree, lambda node: not isinstance(node, dict | list | tuple))
        self._trained = [
            at
            for at, leaf in enumerate(self._leaves)
            if _is_float_array(leaf)
            or (type(leaf) is float and any(leaf is each for each in loose))
        ]
        if not self._trained:
            raise InputError(f"{network.name}: init gave no arrays of floats, so nothing can train")
        self.start: Weights = [np.asarray(self._leaves[at], np.float32) for at in self._trained]
        trial = np.zeros((TRIAL_ROWS, features), np.float32)
        with self._blamed("apply"), jax.enable_x64(True):
            total = jax.value_and_grad(lambda *given: self.apply(*given).sum())
            program = jax.make_jaxpr(total)(self.start, trial)
        self.calls_python = "callback" in (text := str(program))
        digest = hashlib.sha256(text.encode())
        for constant in program.consts:
            is_key = jnp.issubdtype(constant.dtype, jax.dtypes.prng_key)
            digest.update(
                np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes()
            )
        self.digest = digest.hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Traced) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def apply(self, weights: list[jax.Array], X: jax.Array) -> jax.Array:
        leaves = list(self._leaves)
        for at, array in zip(self._trained, weights, strict=True):
            leaves[at] = array
        values = self.network.apply(jax.tree.unflatten(self._structure, leaves), X)
        if not (_is_float_array(values) and values.shape in ((len(X),), (len(X), 1))):
            given = (
                f"{values.dtype} of shape {values.shape}"
                if hasattr(values, "shape")
                else type(values).__name__
            )
            raise InputError(
                f"{self.network.name}: apply must give one float for each row. For X of shape "
                f"{X.shape} it gave {given}"
            )
        return values.reshape(len(X))

    def unpacked(self, arrays: list[Leaf]) -> list[Leaf]:
        """The weights in their own shapes, whether or not they come packed in one vector."""
        if len(arrays) > 1:
            return arrays
        ends = np.cumsum([each.size for each in self.start])[:-1]
        parts = namespace(arrays[0]).split(arrays[0].ravel(), ends)
        return [part.reshape(each.shape) for part, each in zip(parts, self.start, strict=True)]

    def values(self, weights: Weights, X: Floats) -> Floats:
        """In portions of one shape, so that no number of rows needs a compilation of its own."""
        if (shapes := [each.shape for each in weights]) != [each.shape for each in self.start]:
            now = [each.shape for each in self.start]
            raise self.network.changed(
                f"its parameters had the shapes {shapes}, and now have {now}"
            )
        portions = np.zeros((len(X) // ROWS_AT_ONCE + 1, ROWS_AT_ONCE, self.features), np.float32)
        portions.reshape(len(portions) * ROWS_AT_ONCE, self.features)[: len(X)] = X
        single = [np.asarray(each, np.float32) for each in weights]
        with self._blamed("apply"), jax.enable_x64(True):
            found = [_apply(self, single, each) for each in portions]
        return np.concatenate(found, dtype=float)[: len(X)]

    def require_separate_rows(self, values: Callable[[Weights, Floats], Floats]) -> None:
        """Otherwise a prediction would depend on the rows that are predicted along with it."""
        random = np.random.default_rng(0)
        weights = [each + random.normal(0, 0.1, each.shape) for each in self.start]
        X = random.normal(size=(ROWS_AT_ONCE, self.features))
        among, alone = (values(weights, rows) for rows in (X, X[-1:]))
        if abs(among[-1] - alone[0]) > MIXING * (1 + abs(alone[0])):
            raise InputError(
                f"{self.network.name}: a row's value depends on the other rows of X, as with "
                "batch normalisation. Each row must be predicted by itself"
            )

    @contextlib.contextmanager
    def _blamed(self, method: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # whatever the user's code raises
            advice = ""
            if isinstance(error, jax.errors.JAXTypeError):
                advice = " Use jax.numpy in place of numpy, and jnp.where in place of if."
            reason = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
            raise InputError(
                f"{self.network.name}: {method} failed on {self.features} features. "
                f"{reason}.{advice}"
            ) from error


_apply = jax.jit(Traced.apply, static_argnums=0)
traced = functools.lru_cache(Traced)


def _is_float_array(value: object) -> bool:
    is_array = isinstance(value, jax.Array | np.ndarray | np.generic)
    return is_array and jnp.issubdtype(jax.typeof(value).dtype, jnp.floating)
