"""The pairs of features whose products `data.interactions` asks for."""

import itertools
from collections.abc import Collection, Iterable, Mapping

from lossopt.data.files.names import find_column, name_key
from lossopt.data.options import setting
from lossopt.errors import InputError


def interaction_pairs(
    interactions: bool | tuple[str, ...], features: Collection[str], left_out: Mapping[str, str]
) -> Iterable[tuple[str, ...]]:
    """`left_out` gives the reason for each other column, for the message if one is named."""
    if isinstance(interactions, bool):
        return itertools.combinations(features if interactions else [], 2)
    where, pairs = setting("interactions"), {}
    reasons = {name_key(name): reason for name, reason in left_out.items()}
    used = set(map(name_key, features))
    known = used | reasons.keys()
    for written in interactions:
        # A name may itself hold a star, so try each one as the divide.
        cuts = [(written[:i], written[i + 1 :]) for i, mark in enumerate(written) if mark == "*"]
        if not cuts or not known:
            raise InputError(f"{where}: write {written!r} as two features joined by *")
        sides = max(cuts, key=lambda cut: sum(name_key(side) in known for side in cut))
        for side in sides:
            if name_key(side) in known - used:
                reason = reasons[name_key(side)]
                raise InputError(
                    f"{where}: {side.strip()!r} gives no term, being left out as {reason}"
                )
        pair = tuple(find_column(side, features or left_out, where) for side in sides)
        if pair[0] == pair[1]:
            raise InputError(f"{where}: for the square of {pair[0]!r} set {setting('polynomial')}")
        pairs[frozenset(pair)] = pair
    return pairs.values()
