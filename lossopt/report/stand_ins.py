"""Printing on a stream whose encoding, such as cp1252, lacks some of our characters."""

import codecs

ERRORS = "lossopt-stand-ins"
"""For the `errors` argument of a stream or of `str.encode`."""

_STAND_INS = str.maketrans(
    {"─": "-", "−": "-", "×": "x", "±": "+-", "≈": "~", "…": "...", "²": "^2", "Σ": "sum "}
)


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_STAND_INS)
    return text.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error(ERRORS, _stand_in)


def encodable(text: str, encoding: str | None) -> str:
    return text.encode(encoding, ERRORS).decode(encoding) if encoding else text
