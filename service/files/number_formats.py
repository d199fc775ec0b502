"""A number as a spreadsheet's format shows it, where that is part of what it means.

Leading and trailing zeros, a per cent sign and the fixed text of a code are shown. Currency signs
and thousands separators are not, and no digit is rounded away.
"""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

# Quoted text, an escaped character, a colour or locale, padding, or any one character.
TOKEN = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].|.')
CURRENCY_SIGNS = "$€£¥₹"
DIGIT = "\0"  # stands for a digit's place, since fixed text may itself hold a 0


class NumberFormat(NamedTuple):
    before_point: str  # fixed text, and `DIGIT` for each digit that is always shown
    decimals: int
    suffix: str
    is_percent: bool


@lru_cache(maxsize=256)
def _parse(code: str) -> NumberFormat | None:
    """Parse the format of positive numbers. Return None for one that only rounds or decorates."""
    before_point, decimals, suffix = "", 0, ""
    is_past_point = has_digits = False
    tokens = TOKEN.findall(code)
    for token in tokens:
        if token == ";":
            break
        if token in "0#":
            has_digits = True
            if token == "0" and is_past_point:
                decimals += 1
            elif token == "0":
                before_point += DIGIT
        elif token == ".":
            is_past_point = True
        elif token.isalpha() or token in "?/@":  # General, an exponent, a fraction or text
            return None
        elif token[0] not in ",[_*":
            text = token.strip('"').removeprefix("\\")
            if is_past_point:
                suffix += text
            else:
                before_point += text
    if not has_digits:
        return None
    if any(sign in code for sign in CURRENCY_SIGNS):
        return NumberFormat(DIGIT, decimals, "", is_percent=False)
    up_to_last_digit = before_point.rfind(DIGIT) + 1
    if up_to_last_digit:
        suffix = before_point[up_to_last_digit:] + suffix
        before_point = before_point[:up_to_last_digit]
    return NumberFormat(before_point, decimals, suffix.rstrip(), "%" in tokens)


def is_code(code: str) -> bool:
    """Tell whether the format makes a code of a number, as 00007 or INV-7 is."""
    parsed = _parse(code)
    return parsed is not None and parsed.before_point not in ("", DIGIT)


def shown_number(number: int | float, code: str) -> str:
    parsed = _parse(code)
    if parsed is None:
        return str(number)
    exact = abs(Decimal(f"{number:.15g}"))  # a spreadsheet keeps 15 digits
    if parsed.is_percent:
        exact = exact.scaleb(2)
    whole, _, fraction = f"{exact:f}".partition(".")
    fraction = fraction.ljust(parsed.decimals, "0")
    text = _filled_in(parsed.before_point, whole)
    if fraction:
        text += f".{fraction}"
    sign = "-" if number < 0 else ""
    return sign + text + parsed.suffix


def _filled_in(pattern: str, digits: str) -> str:
    """Put the digits in the pattern's places. The first place takes any that are left over."""
    if DIGIT not in pattern:
        return pattern + digits
    prefix, *texts = pattern.split(DIGIT)
    digits = digits.zfill(len(texts))
    spare = len(digits) - len(texts)
    rest = "".join(digit + text for digit, text in zip(digits[spare:], texts, strict=True))
    return prefix + digits[:spare] + rest
