"""The ways in which text spells numbers, dates and truth, as SQL that turns it into doubles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Spelling:
    kind: Literal["number", "boolean", "date", "duration"]
    #: What the output says of it, unless it is the plain one.
    remark: str
    #: The value of the tidied text `v`, or NULL. It is `stored` if the file held it as a number.
    sql: str
    #: The option and its value, if a rival reads some of the same text in another way.
    option: str = ""
    choice: str = ""


def _number(mark: str, other: str) -> str:
    """Thousands may be separated by the `other` mark, a space or an apostrophe."""
    gap = f"[{other} ''’]"
    whole = rf"\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"
    size = rf"(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][-+−]?\d+)?"
    digits = f"translate(v, '{mark}−{other} ''’()', '.-')"
    return f"""CASE
        WHEN stored THEN TRY_CAST(v AS DOUBLE)
        WHEN regexp_full_match(v, '[-+−]? ?{size}') THEN TRY_CAST({digits} AS DOUBLE)
        WHEN regexp_full_match(v, '\\({size}\\)|{size}-')
            THEN -TRY_CAST(rtrim({digits}, '-') AS DOUBLE)
    END"""


def _date(pattern: str, *days: str) -> str:
    """The formats in `days` separate a date's fields by spaces. The text may use any mark."""
    times = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
    formats = [day + time for day in days for time in times]
    spaced = r"regexp_replace(v, '^(\w+)[-/., ]+(\w+)[-/., ]+(\d+),?', '\1 \2 \3')"
    return f"""CASE WHEN regexp_matches(v, '^({pattern})(,? \\d\\d?:|$)')
        THEN epoch(try_strptime({spaced}, {formats})) END"""


def _seconds(pattern: str, *units: float) -> str:
    """The sum of a pattern's groups, each in its unit. The first group is the sign of the rest.

    Whole nanoseconds add exactly, so every spelling of a duration gives the same bits.
    """
    groups = [f"g{i}" for i in range(len(units) + 1)]
    terms = " + ".join(
        f"round(coalesce(TRY_CAST(p.{group} AS DOUBLE), 0) * {unit * 10**9}::DOUBLE)"
        for group, unit in zip(groups[1:], units, strict=True)
    )
    return f"""list_transform([regexp_extract(v, '^{pattern}$', {groups})],
        lambda p: if(p.g0 = '-', -1, 1) * ({terms}))[1]"""


def _duration(clock: str, *units: int) -> str:
    """Days and a time each have their own sign: a minute less than none is -1 day, 23:59:00."""
    days = r"-?\d+ days?"
    time = _seconds(rf"(?:{days},? )?([-+]?){clock}", *units)
    whole = _seconds(r"()(-?\d+) day.*", 86400)
    return f"""CASE WHEN regexp_full_match(v, '{days}|({days},? )?[-+]?{clock}')
        THEN ({whole} + {time}) / 1e9 END"""


_SIXTIETHS, _COUNT = r"[0-5]\d(?:\.\d+)?", r"(-?\d+(?:\.\d+)?)"
_PERIOD = rf"(-?)P(?:{_COUNT}D)?(?:T(?:{_COUNT}H)?(?:{_COUNT}M)?(?:{_COUNT}S)?)?"  # ISO 8601
_FULL = _duration(rf"(\d+):([0-5]\d):({_SIXTIETHS})", 3600, 60, 1)
_ELAPSED = rf"""coalesce(
    {_FULL},
    CASE WHEN regexp_full_match(v, '{_PERIOD}') AND regexp_matches(v, '\d')
        THEN {_seconds(_PERIOD, 86400, 3600, 60, 1)} / 1e9
    WHEN regexp_matches(v, '(?i)[ap]m$')
        THEN epoch(try_strptime(v, ['%I:%M %p', '%I:%M:%S %p'])::TIME) END)"""
_HOURS = _duration(r"(\d+):([0-5]\d)", 3600, 60)
_MINUTES = _duration(rf"(\d+):({_SIXTIETHS})", 60, 1)

#: What says where a time is, as in 12:00Z, 12:00+02:00 and 12:00 Europe/London.
OFFSET = r":\d\d(\.\d+)?( [AP]M)? ?(Z|UTC|GMT|[-+]\d\d|\w+/)"
#: BST is the time of Britain's summer, and of Bangladesh.
ZONE_LETTERS = r":\d\d(?:\.\d+)? ?(?![AP]M$|UTC$|GMT$)([A-Z]{2,5})$"
SHORT_YEAR = r"^\s*\d\d?[-/. ]+\w+[-/., ]+\d\d(\D|$)"

_SLASHED = r"\d\d?/\d\d?/(\d\d){1,2}|\d\d?-\d\d?-(\d\d){1,2}"
_DOTTED = r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
_NAMED = r"\d\d?[-. ]+[A-Za-z]{3,9}[-., ]+\d{2,4}|[A-Za-z]{3,9}\.? \d\d?,? \d{4}"

# A cast needs the seconds if a time zone follows. Text with no zone is taken as UTC. A zone's
# name has a slash, unlike the abbreviations that the cast would guess at.
_ISO = r"""CASE
    WHEN regexp_matches(v, '[A-Za-z]$') AND NOT regexp_matches(v, '\d \w+/\S+$') THEN NULL
    WHEN regexp_matches(v, '^\d{4}[-/.]\d\d?[-/.]\d\d?([T ]|$)') THEN epoch(TRY_CAST(
        regexp_replace(
            regexp_replace(regexp_replace(v, '^(\d+).(\d+).', '\1-\2-'), ' ([-+])', '\1'),
            '([T ]\d\d:\d\d)(Z|[-+])', '\1:00\2'
        ) AS TIMESTAMPTZ))
    WHEN regexp_full_match(v, '(19|20)\d\d-\d\d') THEN epoch(try_strptime(v, '%Y-%m'))
END"""
_UNMISTAKABLE = (
    _ISO,
    _date(r"\d{4}[-/.]\d\d?[-/.]\d\d?", "%Y %m %d"),  # with AM or PM
    _date(_DOTTED, "%d %m %y", "%d %m %Y"),
    _date(_NAMED, "%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)

#: A loose pattern for each kind. DuckDB is slow to plan a spelling, so a cell rules most out first.
OUTLINES = {
    "number": r"[^a-df-z/:]+",
    "boolean": r"true|false",
    "date": r"\d{4}-\d\d|(\w+[-/., ]+){2}\d.*",
    "duration": r".*\d:\d.*|-?\d+ days?|-?p.*\d.*",
}

POINT = Spelling("number", "", _number(".", ","), "decimal", "point")
SPELLINGS = (
    POINT,
    Spelling("number", "decimal comma", _number(",", "."), "decimal", "comma"),
    Spelling("boolean", "", "CASE lower(v) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"),
    Spelling("date", "", f"coalesce({', '.join(_UNMISTAKABLE)})"),
    Spelling("date", "day first", _date(_SLASHED, "%d %m %y", "%d %m %Y"), "date_order", "dmy"),
    Spelling("date", "month first", _date(_SLASHED, "%m %d %y", "%m %d %Y"), "date_order", "mdy"),
    Spelling("duration", "", _ELAPSED),
    Spelling("duration", "hours:minutes", f"coalesce({_HOURS}, {_ELAPSED})", "clock", "h:mm"),
    Spelling("duration", "minutes:seconds", f"coalesce({_MINUTES}, {_ELAPSED})", "clock", "m:ss"),
)
