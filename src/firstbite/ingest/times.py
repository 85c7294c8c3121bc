"""SQL that reads dates and times in the spellings that exports and spreadsheets use."""

from itertools import product

_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)?)?"
_ZONE = r"(:\d\d(?:\.\d+)?(?: ?[ap]m)?) ?(?:z|utc|gmt|(?:utc|gmt)?([+-])(\d\d?):?(\d\d)?)$"
# Day and month as numbers, with the year last: the one spelling that does not say which is which.
NUMERIC_DATE = r"^(?:[A-Za-z]+,? )?(\d\d?)[./-](\d\d?)[./-](?:\d\d|\d{4})\b"

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%n", " %I:%M %p", " %I:%M:%S %p", " %I %p")
_NAMED_MONTHS = ("%d %b %y", "%d %b %Y", "%d %B %y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d")
_NUMERIC = {"day-first": ("%d %m %y", "%d %m %Y"), "month-first": ("%m %d %y", "%m %d %Y")}
_TIDY = (
    (_ZONE, r"\1"),
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"\bsept\b", "sep"),
    (r"(\d)t(\d)| at ", r"\1 \2"),
    (r"^(\w+)[ ./,-]+(\w+)[ ./,-]+(\w+),?", r"\1 \2 \3"),
    (r"(\d) ?([ap])\.?m\.?$", r"\1 \2m"),
)


def timestamp(text: str, date_order: str, *, apply_offset: bool = True) -> str:
    """The moment in a text column: in UTC where `is_absolute` holds, and as written elsewhere."""
    tidy = f"lower({text})"
    for pattern, replacement in _TIDY:
        tidy = f"regexp_replace({tidy}, '{pattern}', '{replacement}')"
    formats = [day + clock for day, clock in product((*_NUMERIC[date_order], "%Y %m %d", *_NAMED_MONTHS), _CLOCKS)]
    sign, hours, minutes = (f"regexp_extract(lower({text}), '{_ZONE}', {group})" for group in (2, 3, 4))
    offset = f"coalesce(try_cast({sign} || {hours} AS INT) * 60 + try_cast({sign} || '0' || {minutes} AS INT), 0)"
    # DuckDB's cast ignores a trailing "PM", so only strict ISO text may reach it.
    return f"""CASE
        WHEN regexp_full_match({text}, '{_ISO}')
            THEN try_cast({text} AS {"TIMESTAMPTZ" if apply_offset else "DATE"})::TIMESTAMP
        WHEN regexp_full_match({text}, '[12]\\d{{3}}[01]\\d[0-3]\\d(\\d{{6}})?')
            THEN try_strptime({text}, ['%Y%m%d', '%Y%m%d%H%M%S'])
        WHEN regexp_full_match({text}, '\\d{{9,10}}(\\.\\d+)?') THEN make_timestamp(({text}::DOUBLE * 1e6)::BIGINT)
        WHEN regexp_full_match({text}, '1\\d{{12}}(\\d{{3}})?(\\d{{3}})?')
            THEN make_timestamp(rpad({text}, 16, '0')::BIGINT)
        WHEN regexp_full_match({text}, '[3-6]\\d{{4}}([.,]\\d+)?')
            THEN TIMESTAMP '1899-12-30' + to_seconds(round(replace({text}, ',', '.')::DOUBLE * 86400))
        WHEN {text} IS NOT NULL
            THEN try_strptime({tidy}, {formats})::TIMESTAMP - to_minutes({offset if apply_offset else 0})
    END"""


def is_absolute(text: str) -> str:
    """Whether the text fixes the moment by itself: it has an offset, or counts from the epoch."""
    epoch = r"^(\d{9,10}(\.\d+)?|1\d{12}(\d{3})?(\d{3})?)$"
    return f"regexp_matches(lower({text}), '{_ZONE}|{epoch}')"


def has_clock(text: str) -> str:
    """Whether the text gives a time of day. A bare date means the city's own midnight, whatever the source zone."""
    return f"regexp_matches(lower({text}), ':|[ap]m$|^\\d{{14}}$|^\\d{{5}}[.,]\\d+$')"
