"""Keeps a spreadsheet from running the text in a CSV file as a formula."""

import re
from collections.abc import Sequence

SIGN = r"[=+\-@＝＋－＠]"  # noqa: RUF001  East Asian spreadsheets take the full-width ones too
# Where a spreadsheet's lists are parted by semicolons, it ignores our quotes. A semicolon, a tab
# or a line break inside a text then starts a cell of its own.
BREAKS = r";\t\r\n"
PADDING = rf'(?:[^\S{BREAKS}]|")*+'
STARTS_WITH_SIGN = re.compile(rf"\s*+{SIGN}")
SIGN_AFTER_BREAK = re.compile(rf"([{BREAKS}])({PADDING}{SIGN}[^{BREAKS}]*+)")
GUARD_AFTER_BREAK = re.compile(rf"(?<=[{BREAKS}])'(?={PADDING}{SIGN})")

NUMBER = r"[+-][.,]?\d[\d.,]*+(?:[eE][+-]?\d++)?%?"
PHONE_NUMBER = r"\+\d++ [\d(][\d ()./-]*+"  # the space after the country's code makes it no sum
NO_OPERAND = r'[^\w"]*+'
CANNOT_RUN = re.compile(f"{NUMBER}|{PHONE_NUMBER}|{NO_OPERAND}")
# On a line of its own, a dash is nearly always a bullet, and an at sign a name.
CALLS_SOMETHING = re.compile(r"^\W*?[=＝]|\w\(|\|")  # noqa: RUF001
QUOTED_FORMULA = re.compile(r'="([^"]*)"')


def may_need_guards(texts: Sequence[str]) -> bool:
    """Check many texts at once, which is far quicker than `guarded` on each."""
    return SIGN_AFTER_BREAK.search("\n" + "\n".join(texts)) is not None


def guarded(text: str) -> str:
    """Put an apostrophe before each part of the text that a spreadsheet could run."""
    text = SIGN_AFTER_BREAK.sub(_guard_part, text)
    if STARTS_WITH_SIGN.match(text) and not CANNOT_RUN.fullmatch(text.strip()):
        return f"'{text}"
    return text


def _guard_part(found: re.Match[str]) -> str:
    separator, part = found.groups()
    if CANNOT_RUN.fullmatch(part.strip()):
        return found[0]
    if separator in "\r\n" and not CALLS_SOMETHING.search(part):
        return found[0]
    return f"{separator}'{part}"


def unguarded(text: str) -> str:
    """Remove what exports, ours too, put in a text to keep a spreadsheet from changing it."""
    if "'" in text:
        text = GUARD_AFTER_BREAK.sub("", text)
        if text[0] == "'" and STARTS_WITH_SIGN.match(text, 1):
            return text[1:]
    if text.startswith('="') and (quoted := QUOTED_FORMULA.fullmatch(text)):
        return quoted[1]
    return text
