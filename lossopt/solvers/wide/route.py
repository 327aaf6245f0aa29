"""Which rows take the wide solvers. Asking this loads no SciPy for rows that do not."""

from typing import TYPE_CHECKING, TypeAlias
from weakref import WeakKeyDictionary

from lossopt.design.matrix import MOST_DENSE_TERMS, Dense
from lossopt.design.rows import MemoryRows, Rows
from lossopt.solvers.basis import Basis, whiten
from lossopt.support.arrays import Floats
from lossopt.support.threads import single_threaded_blas

if TYPE_CHECKING:
    from lossopt.solvers.wide.basis import WideBasis
    from lossopt.solvers.wide.normal import Layout

AnyBasis: TypeAlias = "Basis | WideBasis"

FEWEST_TERMS = 200  # below it the dense solvers are quick, and they also settle ties
MOST_QUICKLY_TRAINED = 400  # terms; with more, optax takes many times as long as the exact solvers
MOST_UNTHREADED = 1000  # terms beside the largest factor
MOST_GATHERED_VALUES = 2**27  # more rows than this stay streamed, if the dense solvers can do

_known: "WeakKeyDictionary[object, tuple[Layout, dict[tuple[bool, bool], WideBasis]]]"
_known = WeakKeyDictionary()


def is_wide(rows: Rows) -> bool:
    if not _is_mostly_sparse(rows):
        return False
    # Where columns are nearly collinear, only the dense solvers' QR keeps enough digits.
    return rows.width > MOST_DENSE_TERMS or basis_of(rows, True).certain


def _is_mostly_sparse(rows: Rows) -> bool:
    if rows.width < FEWEST_TERMS or isinstance(design := rows.head.design, Dense):
        return False
    stored = design.stored_width
    cheap = stored < rows.width / 2 and rows.count * stored <= MOST_GATHERED_VALUES
    return cheap or rows.width > MOST_DENSE_TERMS


def has_small_core(rows: Rows) -> bool:
    """Whether the rows are wide, with too little to factorise to repay the threads of BLAS."""
    with single_threaded_blas(_is_mostly_sparse(rows)):
        return is_wide(rows) and len(basis_of(rows, True).layout.rest) < MOST_UNTHREADED


def trains_on_codes(rows: Rows) -> bool:
    """Whether optax gets sparse rows, and a preconditioner that is not square."""
    if not is_slow_to_train(rows):
        return False
    layout = basis_of(rows, True).layout
    return layout.origin is None and layout.length * len(layout.rest) <= MOST_DENSE_TERMS**2


def is_slow_to_train(rows: Rows) -> bool:
    return rows.width > MOST_QUICKLY_TRAINED and is_wide(rows)


def gathered(rows: Rows) -> Rows:
    """In memory if they may be wide, since the wide solvers would gather them for each fit."""
    if isinstance(rows, MemoryRows) or not _is_mostly_sparse(rows):
        return rows
    return MemoryRows(rows.everything())


def basis_of(rows: Rows, intercept: bool, penalties: Floats | None = None) -> "WideBasis":
    """Shared by all rows in memory that differ only in their targets and weights."""
    from lossopt.solvers.wide.basis import WideBasis
    from lossopt.solvers.wide.normal import Layout

    owner = rows.block.design if isinstance(rows, MemoryRows) else rows
    if owner not in _known:
        _known[owner] = Layout(rows.everything().design), {}
    layout, bases = _known[owner]
    key = intercept, penalties is not None and bool(penalties.any())
    if key not in bases:
        bases[key] = WideBasis.of(layout, *key)
    return bases[key]


def any_basis(rows: Rows, intercept: bool) -> AnyBasis:
    return basis_of(rows, intercept).weighted(rows) if is_wide(rows) else whiten(rows, intercept)
