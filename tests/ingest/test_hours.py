from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firstbite.ingest.hours import WEEK, UnreadableHoursError, parse_hours

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


def is_open(text, when):
    day, clock = when.split()
    minute = DAYS.index(day) * 1440 + int(clock[:2]) * 60 + int(clock[3:])
    return any(start <= minute < end for start, end in parse_hours(text))


@pytest.mark.parametrize(
    ("text", "open_at", "closed_at"),
    [
        ("11am to 3pm,630pm to 11pm(Mon-Sun)", ["Mon 11:00", "Sun 18:30"], ["Mon 15:00", "Wed 18:29", "Fri 08:00"]),
        ("12noon to 330pm", ["Tue 15:29"], ["Tue 11:59", "Tue 15:30"]),
        ("18:00-02:00", ["Mon 01:59", "Sun 23:00"], ["Mon 02:00", "Sat 17:59"]),
        ("24 Hours", ["Mon 00:00", "Sun 23:59"], []),
        ("Closed(Mon),630pm to 12midnight(Tue-Sun)", ["Tue 23:59"], ["Mon 19:00", "Wed 00:00"]),
        ("330pm to 11pm(Mon,Sun),4pm to 11pm(Tue-Sat)", ["Sun 15:45"], ["Sat 15:45"]),
        ("Mon-Fri 9-5; Sat 10:00 - 14:00", ["Fri 16:59", "Sat 13:00"], ["Sat 15:00", "Sun 12:00"]),
        ("9 a.m. to 10 p.m., closed on Tuesdays", ["Mon 21:00"], ["Tue 12:00"]),
        ("Daily 08:00-23:59, Fri 13:00-23:59", ["Thu 23:59"], ["Fri 09:00"]),
        ("Fri-Mon 6-11pm", ["Mon 18:00"], ["Tue 18:00", "Sat 07:00"]),
        ("12-3, 7-11", ["Mon 14:00", "Mon 22:59"], ["Mon 08:00", "Mon 23:00"]),
        ("07:00-11:00", ["Mon 07:00"], ["Mon 11:00", "Mon 20:00"]),
        ("8-10, 12-15", ["Mon 09:00", "Mon 13:00"], ["Mon 11:00"]),
        ("11am-3pm, 7:30-1", ["Tue 00:30", "Tue 19:30"], ["Tue 08:00"]),
        ("7-10, 11-3", ["Mon 07:00", "Mon 14:00"], ["Mon 23:30"]),
        ("13:00-15:00, 8:00-11:00", ["Mon 08:00"], ["Mon 20:00"]),
        ("Mon-Wed 10:00-22:00, Thu-Sun 10:00-2:00", ["Thu 20:00", "Fri 01:59"], ["Thu 01:00", "Fri 02:00"]),
        ("Mon-Fri 9-17, Sat 9-1", ["Sat 12:59"], ["Sat 13:00"]),
        ("Mon-Thu 12-15, Mon-Sun 19-23", ["Mon 12:00", "Mon 19:00", "Sun 19:00"], ["Fri 12:00"]),
        ("Every day 7pm-11pm, Sun 9am-1pm", ["Sun 09:00", "Sun 20:00"], ["Sat 09:00"]),
        ("Mon-Fri 11am-8pm, Fri-Sun 6pm-1am", ["Fri 12:00", "Fri 23:00"], ["Sat 12:00"]),
        ("Mo-Su 18:00-23:00; Su 11:00-15:00", ["Sun 12:00", "Sat 20:00"], ["Sun 20:00"]),
        ("Mo-Su 11:00-15:00, Fr,Sa 18:00-23:00; Tu off", ["Fri 12:00", "Fri 20:00"], ["Tue 12:00"]),
        ("Closed Tue, Wed-Mon 9am-5pm", ["Mon 09:00", "Wed 09:00"], ["Tue 09:00"]),
        ("Closed on Sundays. Mon, Tue 9am-5pm", ["Mon 09:00"], ["Sun 09:00", "Wed 09:00"]),
        ("Temporarily closed", [], ["Mon 12:00", "Sun 20:00"]),
        ("12:00-3:00, 18:00-23:00", ["Mon 14:00"], ["Mon 16:00", "Tue 01:00"]),
        ("Closed", [], ["Mon 12:00"]),
        ("Mo-Fr 09:00-17:00; PH off", ["Fri 09:00"], ["Sat 09:00"]),
        ("Mo-Fr 09:00-17:00; Sa,PH 10:00-14:00", ["Sat 10:00"], ["Sat 09:00"]),
        ("10am-9pm, closed on public holidays", ["Sun 10:00"], ["Sun 21:00"]),
        ("Lunch: 12-2:30pm, Dinner: 8-11pm", ["Mon 14:00", "Mon 20:00"], ["Mon 08:00", "Mon 16:00"]),
    ],
)
def test_hours_as_people_write_them(text, open_at, closed_at):
    assert [when for when in open_at + closed_at if is_open(text, when)] == open_at


@pytest.mark.parametrize(
    "text",
    [
        "9am to 1130am,12noon...",
        "85am to 10pm",
        "ask us",
        "(Mon-Sun)",
        "Closed Mon",
        "25:00-26:00",
        "9am-10",
        "7-11",
        "11:00-1:00",
        "11am-12",
        "Daily 12-15, 19-23, Fri 19-01",
        "Closed Mon, Tue, Wed 9-17",
    ],
)
def test_hours_are_never_guessed(text):
    with pytest.raises(UnreadableHoursError):
        parse_hours(text)


PIECES = [
    "9",
    "11:30",
    "630",
    "24",
    "am",
    "pm",
    "noon",
    " to ",
    "-",
    ",",
    " ",
    "(",
    ")",
    "Mon",
    "Sun",
    "closed",
    ":00",
    "h",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=20))
def test_any_text_gives_tidy_spans_or_a_refusal(text):
    try:
        edges = [minute for span in parse_hours(text) for minute in span]
    except UnreadableHoursError:
        return
    assert all(one < other for one, other in pairwise([-1, *edges, WEEK + 1]))
