"""From dates, as people write them, to the periods that they fall in."""

import re
from collections.abc import Collection
from datetime import date, datetime

from dateutil import parser

from linc.schemas.shares import Period
from service.errors import InvalidInput

TIME_OF_DAY = re.compile(
    r"(?:T|,?\s+)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?"
    r"( ?[AaPp][Mm])?( ?[A-Z]{1,5}\b)?( ?[+-]\d\d(:?\d\d)?)?"
)
# 201203 and 24-03-31 are each written with the year first, and also with it last.
UNCLEAR_YEAR = re.compile(r"\d{6}|\d\d-\d\d-\d\d")
YEAR_FIRST = re.compile(r"\d{4}")
DAY_AND_MONTH = re.compile(r"(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?\d{2,4}$")
LONGEST_DATE = 40
# The parser fills in what a text leaves out. If that changes the period, the text does not name it.
FILLERS = (datetime(2000, 1, 1), datetime(2001, 12, 28))


def day_part(text: str) -> str:
    """A date is taken as it is written, whatever its time and time zone."""
    return TIME_OF_DAY.sub("", text[: 2 * LONGEST_DATE])


def periods_of(days: Collection[str], period: Period) -> dict[str, str | None]:
    """For each text, the name of its period, or None if it names none."""
    day_first = _is_day_first(days)
    periods = {day: _period_of(day, period, day_first=bool(day_first)) for day in days}
    if day_first is None:
        for day in days:
            if _period_of(day, period, day_first=True) != periods[day]:
                raise InvalidInput(
                    "ambiguous_dates",
                    f"{day!r} could have its day or its month first, and the other dates do not "
                    "settle which. Write them as 2024-03-31, and upload the pool again.",
                )
    return periods


def _is_day_first(days: Collection[str]) -> bool | None:
    """A number above twelve is no month. None where the dates show neither order, or both."""
    matches = [match for day in days if (match := DAY_AND_MONTH.match(day))]
    has_day_first = any(int(match[1]) > 12 for match in matches)
    has_month_first = any(int(match[2]) > 12 for match in matches)
    return None if has_day_first == has_month_first else has_day_first


def _period_of(day: str, period: Period, *, day_first: bool) -> str | None:
    if len(day) > LONGEST_DATE or UNCLEAR_YEAR.fullmatch(day):
        return None
    day_first = day_first and not YEAR_FIRST.match(day)
    try:
        dates = [parser.parse(day, default=filler, dayfirst=day_first) for filler in FILLERS]
    except (ValueError, ArithmeticError):
        return None
    first, second = (_name(each, period) for each in dates)
    return first if first == second else None


def _name(day: date, period: Period) -> str:
    """The names sort in the order of time. Weeks are ISO's, from Monday."""
    match period:
        case "day":
            return f"{day.year:04}-{day.month:02}-{day.day:02}"
        case "week":
            year, week, _ = day.isocalendar()
            return f"{year:04}-W{week:02}"
        case "month":
            return f"{day.year:04}-{day.month:02}"
        case "quarter":
            return f"{day.year:04}-Q{(day.month + 2) // 3}"
        case "year":
            return f"{day.year:04}"
