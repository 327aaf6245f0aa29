"""Which of the usual encodings some bytes are in."""

from charset_normalizer import from_bytes

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def encoding_of(data: bytes) -> str | None:
    # The library's own ranking goes by language, of which a table of numbers has too little.
    matches = from_bytes(data, cp_isolation=ENCODINGS, threshold=10)
    fitting = [name for match in matches for name in match.could_be_from_charset]
    return min(fitting, key=ENCODINGS.index, default=None)
