"""Which of the usual encodings some bytes are in."""

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name


def encoding_of(data: bytes, likely: str | None = None) -> str | None:
    """Unicode proves itself. Any code page fits most bytes, so the `likely` one comes first."""
    order = ["utf_8", "utf_16", "cp1252"]
    if likely:
        # UTF-16 without its byte-order mark can pass for UTF-8 that is full of zeros.
        order.insert(0 if b"\0" in data else 2, iana_name(likely, strict=False))
    # The library's own ranking goes by language, of which a table of numbers has too little.
    matches = from_bytes(data, cp_isolation=order, threshold=10)
    fitting = [name for match in matches for name in match.could_be_from_charset]
    return min(fitting, key=order.index, default=None)
