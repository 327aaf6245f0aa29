"""The candidates as a table of losses by forms, which separates the loss's part from the form's."""

from lossopt.judging.comparison import Comparison
from lossopt.judging.roles import Role
from lossopt.losses.core import MSE


def by_loss(comparison: Comparison) -> dict[str, dict[str, str]]:
    """loss -> form -> label, with the best loss first. Empty if no loss is tried in two forms."""
    names: dict[str, str] = {}
    rows: dict[str, dict[str, str]] = {}
    ranks = {label: rank for rank, label in enumerate(comparison.ranked)}

    def rank(label: str) -> int:
        return ranks.get(label, len(ranks))

    for label, entrant in comparison.entrants.items():
        if entrant.role is Role.RIVAL:
            name = entrant.loss_name
            if entrant.transform != "identity":
                name = f"{entrant.transform}_{name}"
            name = names.setdefault(entrant.training, label if name in rows else name)
            cells = rows.setdefault(name, {})
            rival = cells.setdefault(entrant.shape, label)
            if not comparison.same(rival, label):  # a form's own settings were swept
                cells[entrant.shape] = min(rival, label, key=rank)
    if all(len(cells) < 2 for cells in rows.values()):
        return {}
    return dict(sorted(rows.items(), key=lambda row: min(map(rank, row[1].values()))))


def squared_loss_in(comparison: Comparison, form: str) -> str | None:
    """The best candidate that has OLS's loss in this form."""
    for label in (*comparison.ranked, *comparison.over_bias_limit):
        entrant = comparison.entrants[label]
        plain = type(entrant.loss) is MSE and entrant.transform == "identity"
        if plain and entrant.role is Role.RIVAL and entrant.shape == form:
            return label
    return None


def leader_in(comparison: Comparison, form: str) -> str | None:
    return next(
        (each for each in comparison.rivals if comparison.entrants[each].shape == form), None
    )


def leaders_elsewhere(comparison: Comparison, best: str) -> dict[str, tuple[str, str]]:
    """For the best's model under each other link: its leader, and that with the best's loss."""
    winner, found = comparison.entrants[best], {}
    by_form: dict[str, list[str]] = {}
    for label in comparison.rivals:
        if (entrant := comparison.entrants[label]).form == winner.form:
            by_form.setdefault(entrant.shape, []).append(label)
    for form, labels in by_form.items():
        twins = [each for each in labels if comparison.entrants[each].training == winner.training]
        if form != winner.shape and twins and len(labels) > len(twins):
            found[form] = labels[0], twins[0]
    return found
