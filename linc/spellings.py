"""What the spellings of one label have in common."""

import re
import unicodedata

# No leading zero, so that a code such as 007 is not the number 7. `1,000` is not 1, and the
# code 1.10 is not 1.1.
DECIMAL = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:\.0*|,00?)?")
FULL_STOP = re.compile(r"(?<=[^\W\d])\.$")  # after a letter
INVISIBLE = re.compile("[\u200b\u2060\ufeff]")


def plain_spelling(label: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", INVISIBLE.sub("", label)).casefold().split())
    number = DECIMAL.fullmatch(text)
    return number[1] if number else FULL_STOP.sub("", text)
