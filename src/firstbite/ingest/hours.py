"""Reads opening hours as people write them."""

import re
from functools import cache

DAY = 24 * 60
WEEK = 7 * DAY
Span = tuple[int, int]  # From and until, in minutes after Monday 00:00.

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
    r"|open\b"
)


class UnreadableHoursError(ValueError):
    pass


@cache
def parse_hours(text: str) -> tuple[Span, ...]:
    """The week's open spans, sorted and merged. Raises UnreadableHoursError rather than guess."""
    text = re.sub(r"([ap])\.m\.?", r"\1m", text.lower().replace("\u2013", "-").replace("\u2014", "-"))
    by_days: dict[tuple[int, ...], list[Span]] = {}
    for days, spans in _runs(" ".join(text.split())):
        by_days.setdefault(tuple(days), []).extend(spans)
    # The narrower rule wins: "Mon-Sun 9-17, Fri 9-13".
    by_day = {day: by_days[days] for days in sorted(by_days, key=len, reverse=True) for day in days}
    return _merged([(day * DAY + start, day * DAY + end) for day, spans in by_day.items() for start, end in spans])


def is_readable(text: str) -> bool:
    try:
        parse_hours(text)
    except UnreadableHoursError:
        return False
    return True


def _runs(text: str) -> list[tuple[list[int], list[Span]]]:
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
            if not runs or runs[-1][0] != kind:
                runs.append((kind, []))
            runs[-1][1].append(token)

    pairs: list[tuple[list[int], list[Span]]] = []
    # With an odd run left over, hours that lead have no days: "9-17, Sun 10-14" or "9-17, closed Mon".
    if len(runs) % 2 and runs[0][0] == "hours" and (len(runs) == 1 or "(" not in text or runs[1][0] == "closed"):
        pairs.append((list(range(7)), _spans(runs.pop(0)[1])))
    if len(runs) == 1 and runs[0][0] == "closed" and not pairs:
        return [([], [])]
    if len(runs) % 2:
        raise UnreadableHoursError(text)
    for one, other in zip(runs[::2], runs[1::2], strict=True):
        days, hours = (one, other) if one[0] == "days" else (other, one)
        if days[0] != "days":
            raise UnreadableHoursError(text)
        pairs.append(([day for token in days[1] for day in _days(token)], _spans(hours[1])))
    if not any(spans for _, spans in pairs):  # "Closed Mon" says nothing of the other days.
        raise UnreadableHoursError(text)
    return pairs


def _days(token: re.Match[str]) -> list[int]:
    if token["named"]:
        return list({"weekday": range(5), "weekend": range(5, 7)}.get(token["named"][:7], range(7)))
    starts = [name[:2] for name in _DAY_NAMES]
    first, last = starts.index(token["first"][:2]), starts.index((token["last"] or token["first"])[:2])
    return [(first + step) % 7 for step in range((last - first) % 7 + 1)]


def _spans(tokens: list[re.Match[str]]) -> list[Span]:
    spans: list[Span] = []
    last_closes = ""
    for token in tokens:
        if token["always"]:
            spans.append((0, DAY))
        elif token["opens"]:
            opens, closes = token["opens"], token["closes"]
            is_evening = last_closes and _is_second_shift(opens, closes, last_closes, spans[-1][1])
            spans.append(_span(f"{opens}pm" if is_evening else opens, closes))
            if len(tokens) == 1 and spans[0][1] < DAY // 2 and not _is_surely_morning(opens, closes):
                raise UnreadableHoursError(closes)
            last_closes = closes
    return spans


def _is_surely_morning(opens: str, closes: str) -> bool:
    """Standing alone, "9am-10" and "7-11" are as likely to end at night. "07:00-11:00" is not."""
    return _minute(closes)[1] or (_minute(opens)[1] and not opens.endswith("am"))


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
