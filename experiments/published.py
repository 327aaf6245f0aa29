"""Published results, ours beside theirs."""

from collections.abc import Iterable
from typing import NamedTuple

from matplotlib.figure import Figure

from experiments import anscombe, drawing, nist
from experiments.running import beta, study
from lossopt.report.marks import ALLOWED, NO_DIFFERENCE
from lossopt.report.palette import COLOURS

ANSCOMBE = "Anscombe (1973)"
LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
# Huber's usual constant, times the scale at which statsmodels' RLM ends.
STACKLOSS_DELTA = 1.345 * 2.44071379


class Result(NamedTuple):
    name: str
    source: str
    printed: str
    """The published numbers as text, which keeps their precision."""
    ours: Iterable[float]

    def pairs(self) -> list[tuple[float, float, int]]:
        """Theirs, ours, and the decimals that they printed."""
        return [
            (float(text), value, len(text.partition(".")[2]))
            for text, value in zip(self.printed.split(", "), self.ours, strict=True)
        ]

    def differences(self) -> list[float]:
        """In units of the last printed digit: rounding explains up to a half."""
        return [(ours - theirs) * 10**decimals for theirs, ours, decimals in self.pairs()]


class Measured(NamedTuple):
    results: list[Result]
    anscombe_r: list[float]
    nist_digits: dict[str, float]


def measure() -> Measured:
    engel = study("published")
    stackloss = study(
        "published",
        "data.dataset=stackloss",
        f"losses=[mae, {{name: huber, delta: {STACKLOSS_DELTA}}}]",
    )
    quartet = anscombe.measure()
    vignette = "Koenker's quantreg vignette"
    results = [
        Result("Engel, MAE", vignette, "81.4822474, 0.5601806", beta(engel, "mae")),
        Result(
            f"Engel, slopes of quantiles {LEVELS[0]} to {LEVELS[-1]}",
            vignette,
            "0.343, 0.474, 0.560, 0.644, 0.709",
            [beta(engel, f"quantile_level={level}")[1] for level in LEVELS],
        ),
        Result(
            "Stackloss, MAE",
            "R's quantreg",
            "-39.68985507, 0.83188406, 0.57391304, -0.06086957",
            beta(stackloss, "mae"),
        ),
        Result(
            "Stackloss, Huber",
            "statsmodels' RLM",
            "-41.0265, 0.8294, 0.9261, -0.1278",
            beta(stackloss, "huber"),
        ),
        *(
            Result(f"Anscombe {numeral}, OLS", ANSCOMBE, "3.00, 0.500", beta(each, "mse"))
            for numeral, each in quartet.items()
        ),
    ]
    correlations = [each.score("mse", "pearson_r") for each in quartet.values()]
    return Measured(
        results, correlations, {path.stem: nist.correct_digits(path) for path in nist.files()}
    )


def finding(found: Measured) -> str:
    differences = [abs(each) for result in found.results for each in result.differences()]
    text = (
        f"Of {len(differences)} published coefficients, {sum(each <= 0.5 for each in differences)} "
        "are reproduced to the last printed digit. "
    )
    if digits := found.nist_digits:
        hardest, *others = sorted(digits, key=digits.__getitem__)
        text += (
            f"On {len(digits)} of NIST's reference problems for least squares, which are built to "
            f"expose rounding error, the worst coefficient has {digits[hardest]:.1f} correct "
            f"digits ({hardest})"
            + (f", and on the rest at least {digits[others[0]]:.1f}. " if others else ". ")
        )
    return text + (
        "NIST's Statistical Reference Datasets are not bundled: they are included when "
        "`LOSSOPT_TEST_DATA` names a folder with their `.dat` files in `nist/`."
    )


def table(found: Measured) -> str:
    lines = ["| Fit (intercept first) | Published | lossopt | Source |", "|---|---|---|---|"]
    for result in found.results:
        ours = ", ".join(f"{value:.{decimals + 1}f}" for _, value, decimals in result.pairs())
        lines.append(f"| {result.name} | {result.printed} | {ours} | {result.source} |")
    ours = f"{min(found.anscombe_r):.4f} to {max(found.anscombe_r):.4f}"
    lines.append(f"| Anscombe I to IV, correlation | 0.816 to 0.817 | {ours} | {ANSCOMBE} |")
    return "\n".join(lines)


def draw(found: Measured) -> Figure:
    figure, [row] = drawing.panels(1, 1 + bool(found.nist_digits), 3.6, squeeze=False)
    left = row[0]
    left.axvspan(-0.5, 0.5, **ALLOWED)
    for result in found.results:
        differences = result.differences()
        left.plot(differences, [result.name] * len(differences), "o", color=COLOURS[0], alpha=0.7)
    left.set(title="In the grey, equal after rounding", xlim=(-1, 1), xticks=[-1, -0.5, 0, 0.5, 1])
    left.set_xlabel("ours − theirs, in units of the last printed digit")
    left.invert_yaxis()
    if digits := found.nist_digits:
        right = row[1]
        bars = right.barh(list(digits), list(digits.values()), color=COLOURS[0], height=0.7)
        right.bar_label(bars, fmt="{:.1f}", padding=-24, color="white")
        right.axvline(nist.CERTIFIED_DIGITS, **NO_DIFFERENCE)
        right.set_title(f"OLS on NIST's problems ({nist.CERTIFIED_DIGITS} digits are certified)")
        right.set_xlabel("correct digits in the worst coefficient")
        right.invert_yaxis()
    return figure
