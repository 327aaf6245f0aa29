"""`losses.check`, which tries every property on a loss and lists those that it breaks."""

import jax
import numpy as np

from lossopt.errors import InputError
from lossopt.losses.arrays import double_precision
from lossopt.losses.combined import for_one_column
from lossopt.losses.contract.properties import PROPERTIES, Breach
from lossopt.losses.contract.trial import Trial
from lossopt.losses.registry import LossLike, as_loss


class ContractError(AssertionError):
    """What `check` raises when a loss breaks the contract.

    Args:
        label: The loss's name.
        failures: Each broken property, with what is wrong. It is kept as an attribute.
    """

    def __init__(self, label: str, failures: dict[str, str]) -> None:
        super().__init__(label, failures)
        self.label, self.failures = label, failures

    def __str__(self) -> str:
        lines = (f"\n- {name}: {problem}" for name, problem in self.failures.items())
        return f"{self.label} breaks the loss contract:{''.join(lines)}"


def check(loss: LossLike) -> None:
    """Raise ContractError, listing all that is wrong, unless the loss keeps the contract.

    It tries derivatives, `jit`, `vmap`, shapes, precision, masking and the declarations on a few
    sample rows. That finds mistakes, but is no proof. Of a parameter with a value for each column,
    it tries the first.

    Args:
        loss: A Loss, its class or name, or a function (predictions, targets) -> per-row values.
    """
    trial, failures = Trial(for_one_column(as_loss(loss), lambda value: np.ravel(value)[0])), {}
    for name, examine in PROPERTIES.items():
        try:
            with double_precision():
                examine(trial)
        except Exception as error:
            failures[name] = _explained(error)
            # Later properties build on these, and would only repeat the fault.
            if name in ("values", "jit"):
                break
    if failures:
        raise ContractError(trial.loss.label, failures)


def _explained(error: Exception) -> str:
    if isinstance(error, Breach | InputError):
        return str(error)
    text = f"it raised {type(error).__name__}: {str(error).partition(chr(10))[0]}"
    if isinstance(error, jax.errors.JAXTypeError):
        return f"{text} Use jax.numpy rather than NumPy, and jnp.where rather than if."
    return text
