"""Users' text, written so that LaTeX and Markdown show it as it is."""

import re
import unicodedata

from lossopt.support.wording import printable

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # after a line break they would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "−": "$-$",
    "≈": r"$\approx$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}
_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma "
            "tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
        ),
        strict=True,
    )
)
_KNOWN_TO_PDFLATEX = "ßæÆøØœŒłŁı£€¥§°µ²³×·…→–—\u2018\u2019“”"
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def latex(text: str) -> str:
    """For pdflatex with no packages. A character that it has no shape for is given by number."""
    written = "".join(map(_in_latex, unicodedata.normalize("NFC", printable(text))))
    return re.sub("-(?=-)", "-{}", written)


def _in_latex(mark: str) -> str:
    if mark in _LATEX:
        return _LATEX[mark]
    if mark in _GREEK:
        return f"$\\{_GREEK[mark]}$"
    if mark.isascii() or mark in _KNOWN_TO_PDFLATEX:
        return mark
    letter, *accents = list(unicodedata.normalize("NFD", mark))
    if letter.isascii() and letter.isalpha() and (accent := _ACCENTS.get("".join(accents))):
        return f"\\{accent}{{{letter}}}"
    return f"(U+{ord(mark):04X})"


def markdown(text: str) -> str:
    """An underscore between two letters or digits is no markup, and stays as it is."""
    return re.sub(r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
