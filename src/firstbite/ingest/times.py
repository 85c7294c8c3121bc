"""Reads dates and times in the spellings that exports and spreadsheets use."""

from collections.abc import Collection
from datetime import datetime, timedelta
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from firstbite.config import is_zone
from firstbite.ingest.cells import new_cursor, select

_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)?)?"
_ZONE = r"(:\d\d(?:\.\d+)?(?: ?[ap]m)?) ?(?:z|utc|gmt|(?:utc|gmt)?([+-])(\d\d?):?(\d\d)?)$"
# Day and month as numbers, with the year last: the one spelling that does not say which is which.
_NUMERIC_DATE = r"^(?:[A-Za-z]+,? )?(?P<text>(?P<one>\d\d?)[./-](?P<two>\d\d?)[./-](?:\d\d|\d{4})\b(?: \d\d?:\d\d)?)"
# Year 9999 is how databases write "never"; any later and a change of zone would overflow it.
_FIRST, _LAST = datetime(1900, 1, 1), datetime(9000, 1, 1)
_AFTER_EPOCH, _FIRST_CLOSURE, _FAR_FUTURE = datetime(1970, 1, 3), datetime(2001, 1, 3), datetime(2099, 1, 1)
_TOO_EARLY = (
    r"^(0|-1)(\.0+)?$|^(0+|0001|1753|1899)[-/]\d\d?[-/]\d|^\d\d?[./-]\d\d?[./-](0000|0001|1753|1899)\b|^00:00:00$"
)
# BigQuery and Trino put the zone's name after a time, and Java puts it in brackets.
_NAMED_ZONE = r"[ \[](?P<zone>[A-Z][A-Za-z]+(?:/[A-Z][\w+-]*)+)\]?$"
_CLOCKS_WITHOUT_COLONS = (
    (r"\[UTC\]$", ""),
    (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:\6"),  # ISO's basic form.
    (r"^(\S{8,11})[ -](\d\d?)\.(\d\d)\.(\d\d)\b", r"\1 \2:\3:\4"),  # Oracle's and Db2's.
)

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%n", " %I:%M %p", " %I:%M:%S %p", " %I:%M:%S.%n %p", " %I %p")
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


def read_times(
    cells: pa.Array, date_order: str, source_zone: str | None, *, ends_day: bool = False
) -> tuple[pa.Array, pa.Array]:
    """Each moment, or null, and whether it is in UTC. If not, it is on the city's own clock.

    A bare date is the start of that day, or with `ends_day` its end.
    """
    if cells.type == pa.string():
        cells = _with_colons(cells)
    if cells.type == pa.string() and pc.match_substring_regex(cells, _NAMED_ZONE).true_count:
        return _with_named_zones(cells, date_order, source_zone)
    if cells.type == pa.string():
        columns = f"{_timestamp('cell', date_order)}, {_is_absolute('cell')}, {_has_clock('cell')}"
        moments, is_absolute, has_clock = select(columns, cells)
    else:
        moments = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.timestamp("us"))
        has_clock = cells.is_valid()
        is_absolute = pc.and_(has_clock, cells.type.tz is not None)
    moments = _in_range(moments)
    if ends_day:
        moments = pc.if_else(pc.or_(has_clock, is_absolute), moments, pc.add(moments, timedelta(days=1)))
    if source_zone is None:
        return moments, is_absolute
    if source_zone != "UTC" and (is_declared := pc.and_not(has_clock, is_absolute)).true_count:
        moments = pc.if_else(is_declared, _to_utc(moments, source_zone), moments)
    return moments, pc.or_(is_absolute, has_clock)


def _with_colons(texts: pa.Array) -> pa.Array:
    for pattern, replacement in _CLOCKS_WITHOUT_COLONS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _with_named_zones(texts: pa.Array, date_order: str, source_zone: str | None) -> tuple[pa.Array, pa.Array]:
    zones = pc.struct_field(pc.extract_regex(texts, _NAMED_ZONE), "zone")
    bare = pc.replace_substring_regex(texts, _NAMED_ZONE, "")
    moments, is_utc = read_times(bare, date_order, source_zone)
    for zone in zones.unique().drop_null().to_pylist():
        is_own = pc.equal(zones, zone).fill_null(False)
        zoned = read_times(pc.if_else(is_own, bare, None), date_order, zone)[0] if is_zone(zone) else None
        moments, is_utc = pc.if_else(is_own, zoned, moments), pc.or_kleene(is_own, is_utc)
    return moments, is_utc


def placeholders(cells: pa.Array, moments: pa.Array, name: str) -> pa.Array:
    """Which cells are a database's way to write "none", such as 1970-01-01, 0001-01-01 and 0."""
    is_far_off = pc.less(moments, _FIRST_CLOSURE if name == "closed_at" else _AFTER_EPOCH)
    if name in ("updated_at", "signed_up_at"):  # A closure or a listing in the far future means what it says.
        is_far_off = pc.or_(is_far_off, pc.greater(moments, _FAR_FUTURE))
    if cells.type == pa.string():
        too_early = pc.match_substring_regex(cells, _TOO_EARLY)
    else:
        too_early = pc.and_(cells.is_valid(), moments.is_null())
    return pc.or_(is_far_off.fill_null(False), too_early.fill_null(False))


def read_dates(texts: pa.Array, date_order: str) -> pa.Array:
    (moments,) = select(_timestamp("cell", date_order, apply_offset=False), texts)
    return _in_range(moments).cast(pa.date32())


def order_signs(texts: pa.Array) -> tuple[dict[str, pa.Array], pa.Array]:
    """Which dates show whether the day or the month comes first, and the dates that leave it open."""
    parts = pc.extract_regex(texts, _NUMERIC_DATE)
    first, second = (pc.struct_field(parts, name).cast(pa.int32()) for name in ("one", "two"))
    first_is_day, second_is_day = pc.greater(first, 12), pc.greater(second, 12)
    is_open = pc.and_not(pc.not_equal(first, second), pc.or_(first_is_day, second_is_day))
    signs = {
        "day-first": pc.and_not(first_is_day, second_is_day),
        "month-first": pc.and_not(second_is_day, first_is_day),
    }
    return signs, pc.if_else(is_open, pc.struct_field(parts, "text"), None)


def _in_range(moments: pa.Array) -> pa.Array:
    return pc.if_else(pc.less(moments, _FIRST), None, pc.min_element_wise(moments, _LAST, skip_nulls=False))


def _to_utc(moments: pa.Array, zone: str) -> pa.Array:
    """Clocks change on the minute, and a log has far fewer minutes than rows."""
    minutes = pc.floor_temporal(moments, unit="minute").dictionary_encode()
    (in_utc,) = select("to_utc_timestamp(cell, $zone)", minutes.dictionary, zone=zone)
    return pc.add(moments, pc.subtract(in_utc, minutes.dictionary).take(minutes.indices))


def known_zones(written: Collection[str]) -> list[tuple[str, int | None]]:
    """The proper name of each zone, and its minutes ahead of UTC if they are the same from 2020 to 2049."""
    query = """
        SELECT name, if(min(minutes) = max(minutes), min(minutes), NULL)
        FROM (
            SELECT name, date_diff('minute', week, from_utc_timestamp(week, name)) AS minutes
            FROM pg_timezone_names(), range(DATE '2020-01-01', DATE '2050-01-01', INTERVAL 7 DAY) AS weeks(week)
            WHERE list_contains($written, lower(name))
        )
        GROUP BY name
    """
    with new_cursor() as cursor:
        zones = cursor.execute(query, {"written": [zone.lower() for zone in written]}).fetchall()
    # The engine and the client each have their own list of zones, and a city's must be on both.
    return [(name, minutes) for name, minutes in zones if is_zone(name)]


def _timestamp(text: str, date_order: str, *, apply_offset: bool = True) -> str:
    """The moment in a text column: in UTC where `_is_absolute` holds, and as written elsewhere."""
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


def _is_absolute(text: str) -> str:
    """Whether the text fixes the moment by itself: it has an offset, or counts from the epoch."""
    epoch = r"^(\d{9,10}(\.\d+)?|1\d{12}(\d{3})?(\d{3})?)$"
    return f"regexp_matches(lower({text}), '{_ZONE}|{epoch}')"


def _has_clock(text: str) -> str:
    """Whether the text gives a time of day. A bare date means the city's own midnight, whatever the source zone."""
    return f"regexp_matches(lower({text}), ':|[ap]\\.?m\\.?$|^\\d{{14}}$|^\\d{{5}}[.,]\\d+$')"
