"""Reads opening hours as people write them."""

import re
from functools import cache

DAY = 24 * 60
WEEK = 7 * DAY
Span = tuple[int, int]  # From and until, in minutes after Monday 00:00.
Rule = tuple[list[int], list[Span]]  # Days from 0, and their spans in minutes after midnight.

_DAY_NAMES = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|mo|tu|we|th|fr|sa|su"
_CLOCK = r"(?:\d{1,2}(?:[:.h]?\d\d)?(?::00)?(?!\d) ?(?:am|pm|noon|midnight)?|noon|midnight)"
_TO = r" ?(?:-|to|till|until) ?"
_TOKEN = re.compile(
    r"[\s,;:()/&|]+|and\b|from\b"
    r"|(?P<always>(?:open )?24 ?(?:hours|hrs?|h|/7|x7)\b|^24$)"
    rf"|(?P<opens>{_CLOCK}){_TO}(?P<closes>{_CLOCK})"
    r"|(?P<closed>closed(?: on)?|off)\b"
    r"|(?P<named>daily|every ?day|all days|weekdays|weekends?)\b"
    rf"|(?P<first>{_DAY})\b(?:{_TO}(?P<last>{_DAY})\b)?"
    r"|open\b|breakfast\b|brunch\b|lunch\b|(?<!\.)\.(?= |$)"
)
_SHUT = re.compile(
    r"((permanently|temporarily|currently) closed"
    r"|closed (permanently|temporarily|for good|down|until further notice|for renovations?))\W*"
)
_HOLIDAY = r"(?:ph|(?:public |bank |national )?holidays)"
_REWRITES = (
    (r"[\u2010-\u2015~]", "-"),
    (r"([ap])\.m\.?", r"\1m"),
    # We have no calendar of holidays, so their rules go, and the ordinary week stays.
    (rf"\b({_DAY}) ?(?:,|and|&) ?{_HOLIDAY}\b", r"\1"),
    (rf"[;,(] ?(?:{_HOLIDAY}:? (?:off|closed|{_CLOCK}{_TO}{_CLOCK})|closed (?:on )?{_HOLIDAY})\b", ""),
    (r"(?:dinner|evening):? ([4-9]|10)((?:[:.]\d\d)?)(?= ?(?:-|to))", r"\1\2pm"),
    (r"(?:dinner|evening)\b", ""),
)
_TWENTY_FOUR_HOUR = re.compile(r"\b(1[3-9]|2[0-4])(?:[:.h]?\d\d)?\b(?! ?(?:[ap]m|hours|hrs?|h\b|/7|x7))")
_OSM = re.compile(r"(mo|tu|we|th|fr|sa|su)\b.*;")
_LATE_NIGHT = 3 * 60  # After midnight.


class UnreadableHoursError(ValueError):
    pass


@cache
def parse_hours(text: str) -> tuple[Span, ...]:
    """The week's open spans, sorted and merged. Raises UnreadableHoursError rather than guess."""
    text = " ".join(text.lower().split())
    if _SHUT.fullmatch(text):
        return ()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    if _OSM.match(text):  # There a rule after a semicolon replaces the earlier ones for its days.
        by_day = {day: spans for part in text.split(";") for day, spans in _by_day(_rules(part, text)).items()}
    else:
        by_day = _by_day(_rules(text, text))
    if not any(by_day.values()) and text.strip(" .") not in ("closed", "off") and len(by_day) < 7:
        raise UnreadableHoursError(text)  # "Closed Mon" says nothing of the other days.
    return _merged([(day * DAY + start, day * DAY + end) for day, spans in by_day.items() for start, end in spans])


def _by_day(rules: list[Rule]) -> dict[int, list[Span]]:
    """Rules add up, as in "Daily 18-23, Sun 11-15".

    An exception replaces the wider rule: its days are among that rule's, and its hours overlap. "Daily 9-17, Fri 9-13".
    """
    by_days: dict[frozenset[int], list[Span]] = {}
    for listed, spans in rules:
        by_days.setdefault(frozenset(listed), []).extend(spans)
    by_day: dict[int, list[Span]] = {}
    for days, spans in by_days.items():
        for day in days:
            others = [
                (their_days, theirs)
                for their_days, theirs in by_days.items()
                if day in their_days and their_days != days
            ]
            is_replaced = any(
                _replaces(theirs, spans) if their_days < days and theirs else not theirs and not their_days > days
                for their_days, theirs in others
            )
            by_day.setdefault(day, []).extend([] if is_replaced else spans)
    return by_day


def _replaces(exception: list[Span], spans: list[Span]) -> bool:
    overlaps = {any(start < until and since < end for since, until in exception) for start, end in spans}
    if len(overlaps) > 1:  # In "Daily 12-15, 19-23, Sun 12-16", is Sunday's dinner on?
        raise UnreadableHoursError(exception)
    return any(overlaps)


def is_readable(text: str) -> bool:
    try:
        parse_hours(text)
    except UnreadableHoursError:
        return False
    return True


def _rules(text: str, cell: str) -> list[Rule]:
    """Pairs each run of days with its run of hours. Either may come first: "Mon 9-17" or "9-17 (Mon)"."""
    runs: list[tuple[str, list[re.Match[str]]]] = []
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            raise UnreadableHoursError(text)
        position = token.end()
        if token.lastgroup:
            kind = "days" if token["first"] or token["named"] else "closed" if token["closed"] else "hours"
            if not runs or runs[-1][0] != kind or (kind == "days" and _ends_closed_days(runs, token)):
                runs.append((kind, []))
            runs[-1][1].append(token)

    is_24_hour = bool(_TWENTY_FOUR_HOUR.search(cell))
    rules: list[Rule] = []
    # With an odd run left over, hours that lead have no days: "9-17, Sun 10-14" or "9-17, closed Mon".
    if len(runs) % 2 and runs[0][0] == "hours" and (len(runs) == 1 or "(" not in text or runs[1][0] == "closed"):
        rules.append((list(range(7)), _spans(runs.pop(0)[1], is_24_hour)))
    if len(runs) == 1 and runs[0][0] == "closed" and not rules:
        return [(list(range(7)), [])]
    if len(runs) % 2:
        raise UnreadableHoursError(text)
    for first, other in zip(runs[::2], runs[1::2], strict=True):
        days, hours = (first, other) if first[0] == "days" else (other, first)
        if days[0] != "days" or hours[0] == "days":
            raise UnreadableHoursError(text)
        rules.append(([day for token in days[1] for day in _days(token)], _spans(hours[1], is_24_hour)))
    return rules


def _ends_closed_days(runs: list[tuple[str, list[re.Match[str]]]], token: re.Match[str]) -> bool:
    """In "Closed Mon, Tue-Sun 11-22" the days after "closed" end where a range with hours of its own starts."""
    if len(runs) % 2 or runs[-2][0] != "closed":
        return False
    between = token.string[runs[-1][1][-1].end() : token.start()]
    has_hours = re.match(r"[ :]*(from |open )?(\d|noon)", token.string[token.end() :])
    return bool(re.search(r"[;.|]|open", between) or (has_hours and (token["last"] or token["named"])))


def _days(token: re.Match[str]) -> list[int]:
    if token["named"]:
        return list({"weekday": range(5), "weekend": range(5, 7)}.get(token["named"][:7], range(7)))
    starts = [name[:2] for name in _DAY_NAMES]
    first, last = starts.index(token["first"][:2]), starts.index((token["last"] or token["first"])[:2])
    return [(first + step) % 7 for step in range((last - first) % 7 + 1)]


def _spans(tokens: list[re.Match[str]], is_24_hour: bool) -> list[Span]:
    spans: list[Span] = []
    last_closes = ""
    for token in tokens:
        if token["always"]:
            spans.append((0, DAY))
        elif token["opens"]:
            opens, closes = token["opens"], token["closes"]
            is_evening = last_closes and _is_second_shift(opens, closes, last_closes, spans[-1][1])
            is_clock = re.fullmatch(r"\d\d?([:.h]\d\d)+", closes) and opens[-1].isdigit()
            if is_24_hour and is_clock and token is tokens[-1] and not is_evening:
                closes = closes.zfill(5) if len(closes) == 4 else closes  # Beside 23:00, 1:00 is at night.
                spans.append(_span(opens, closes))
            else:
                spans.append(_span(f"{opens}pm" if is_evening else opens, closes))
                if len(tokens) == 1 and _could_end_at_night(opens, closes, spans[0]):
                    raise UnreadableHoursError(closes)
            last_closes = closes
    return spans


def _could_end_at_night(opens: str, closes: str, span: Span) -> bool:
    """Standing alone, "9am-10", "7-11" and "11-1" may well end twelve hours later. "07:00-11:00" and "9-5" do not."""
    if _minute(closes)[1] or (_minute(opens)[1] and not opens.endswith("am")):
        return False
    return span[1] <= DAY // 2 or (span[0] >= 10 * 60 and span[1] < DAY // 2 + _LATE_NIGHT)


def _is_second_shift(opens: str, closes: str, last_closes: str, last_end: int) -> bool:
    """In "12-3, 7-11" the second span is an evening. On a 24-hour clock it would have said 19-23."""
    (start, start_is_clear), (_, end_is_clear) = _minute(opens), _minute(closes)
    is_24_hour = _minute(last_closes)[1] and not last_closes.endswith(("am", "pm", "noon"))
    if start_is_clear or end_is_clear or is_24_hour or start >= DAY // 2:
        return False
    return start < last_end <= start + DAY // 2


def _span(opens: str, closes: str) -> Span:
    (start, start_is_clear), (end, end_is_clear) = _minute(opens), _minute(closes)
    if closes.endswith("pm") and not start_is_clear and start + DAY // 2 < end:
        # "6-11pm" is an evening, but "9-10pm" and "10-11pm" are more likely whole days than single hours.
        if start >= 8 * 60:
            raise UnreadableHoursError(opens)
        start += DAY // 2
    elif not end_is_clear and end <= start <= DAY // 2:
        end += DAY // 2  # "9-5" ends in the afternoon.
    elif opens.endswith("pm") and not end_is_clear and end + DAY // 2 > start:
        end += DAY // 2  # So does "6pm-11".
    start %= DAY
    if end % DAY == DAY - 1:  # 23:59 is how forms say midnight.
        end += 1
    return start, end if end > start else end + DAY


def _minute(clock: str) -> tuple[int, bool]:
    """The minute of the day, and whether the text leaves no doubt about morning or evening."""
    digits, half = re.sub(r"\D", "", clock)[:4], re.sub(r"[^a-z]|^\d+h", "", clock)
    if clock.count(":") == 2:
        digits = re.sub(r"\D", "", clock)[:-2]
    hour, minute = (int(digits[:-2]), int(digits[-2:])) if len(digits) > 2 else (int(digits or 12), 0)
    if minute > 59 or hour * 60 + minute > DAY or (hour > 12 and half in ("am", "noon", "midnight")):
        raise UnreadableHoursError(clock)
    if half:
        hour = hour % 12 + (12 if half in ("pm", "noon") else 0)
    return hour * 60 + minute, bool(half) or hour > 12 or digits.startswith("0")


def _merged(spans: list[Span]) -> tuple[Span, ...]:
    # Sunday night runs on into Monday morning.
    pieces = [(start, min(end, WEEK)) for start, end in spans] + [(0, end - WEEK) for _, end in spans if end > WEEK]
    merged: list[Span] = []
    for start, end in sorted(pieces):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return tuple(merged)
