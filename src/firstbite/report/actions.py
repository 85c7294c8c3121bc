"""What needs a person today, in plain words."""

import math
from collections.abc import Iterator, Sequence

from firstbite.launch.checks import Check, worst_first
from firstbite.measure.definitions import METRICS
from firstbite.measure.metrics import Figure
from firstbite.report.facts import Report, Traffic, compare

_NAMED = 3  # The rest are further down the page.
_ENOUGH_NEWCOMERS = 10
_MATTERS = 0.2  # With enough visits any gap is certain. One under a fifth needs nobody's morning.
_ENOUGH_CARDS = 500
_ENOUGH_INTEREST = 20  # Sign-ups, or feed visits, of which some should have ordered.
_FEWEST_ORDERS = 0.01  # For each of them.


def needs_action(report: Report) -> list[Check]:
    rules = (_orders, _restaurants, _conversion, _share, _quality, _logging) if report.city else ()
    return worst_first(check for rule in (_the_run, *rules) for check in rule(report))


def _the_run(report: Report) -> Iterator[Check]:
    outcome = report.outcome
    if outcome.blocking:
        kept = "Customers still get the earlier feeds." if outcome.live_release_id else "The city has no feeds yet."
        yield Check(
            "No new feeds were published",
            "fail",
            f"{kept} The figures below may be incomplete. Pass this on to the data team:",
            [failure.message for failure in outcome.blocking],
        )
    elif outcome.result == "held":
        remedy = "New ones are built but not used, until the data team runs “firstbite resume”."
        yield Check("The city is held on earlier feeds", "warn", remedy)
    if report.store_fault:
        yield Check(
            "The published feeds cannot be read", "fail", "Pass this on to the data team:", [report.store_fault]
        )
    if overridden := [failure.message for failure in outcome.failures if failure.is_overridden]:
        yield Check("A failed check was overridden", "warn", "Make sure that this was meant:", overridden)
    for warning in outcome.warnings:
        first, *details = map(str.strip, warning.splitlines())
        is_sheet = bool(outcome.sheet_mistakes) and outcome.sheet_mistakes[0] in warning
        title, _, rest = first.partition(". ")
        yield Check(title.rstrip(":."), "fail" if is_sheet else "warn", rest, details)


def _orders(report: Report) -> Iterator[Check]:
    """The gates judge a day by earlier ones, so they pass a launch that never had an order."""
    if not (today := report.today):
        return
    visits = report.traffic[-1].visits
    # A few orders from many visits are a matter of conversion, where there are older cities to compare with.
    interest = today.signups if today.orders and report.older_cities else max(today.signups, visits)
    is_stalled = interest >= _ENOUGH_INTEREST and today.orders < _FEWEST_ORDERS * interest
    # A blocked night has said already that the figures may be incomplete.
    if (is_stalled and not report.outcome.blocking) or not today.orders_since_launch:
        seen = [
            f"{count:,} {what}" for count, what in ((today.signups, "sign-up(s)"), (visits, "feed visit(s)")) if count
        ]
        figures = ", ".join([*seen, f"{today.orders:,} delivered order(s)"])
        yield Check(
            "Next to nobody is ordering" if today.orders else "No orders were delivered",
            "fail",
            f"The day had {figures}. Place an order in the app yourself. If that works, ask the data team whether the "
            "orders export has this city. If the launch was put off, correct its date.",
        )


def _restaurants(report: Report) -> Iterator[Check]:
    if paused := report.restaurants("paused"):
        yield Check(
            f"{_new_restaurants(len(paused))} paused",
            "warn",
            "Too many customers were let down, so exploration has stopped. Call and find out why.",
            _first_few([f"{one.name}: {one.paused_for}" for one in paused]),
        )
    title, advice = "", "Check the opening hours, location and delivery range in the listing."
    if report.daily_slots is not None and report.views_owed > report.daily_slots:
        title = "There are too few visitors for the new restaurants"
        advice = (
            f"New restaurants are owed {report.views_owed:,} views, and exploration has about {report.daily_slots:,} "
            "places a day to give. Bring more visitors, list new restaurants more slowly, or ask the data team for a "
            "higher share."
        )
    if starved := report.restaurants("starved"):
        title = f"{_new_restaurants(len(starved))} starved of views"
    if title:
        lines = [f"{one.name}: {one.views:,} of {one.views_due:,} views" for one in starved]
        yield Check(title, "warn", advice, _first_few(lines))


def _conversion(report: Report) -> Iterator[Check]:
    week, before = Traffic.sum(report.traffic[-7:]), Traffic.sum(report.traffic[-14:-7])
    older = Traffic.sum(report.older_traffic[-7:])
    others = {"the week before": before, "the older cities": older}
    if ahead := {name: other for name, other in others.items() if _is_well_below(week, other)}:
        against = " and ".join(f"{other.converted / other.visits:.1%} in {name}" for name, other in ahead.items())
        yield Check(
            "Conversion has fallen" if "the week before" in ahead else "Conversion is behind the older cities",
            "warn",
            f"In the last 7 days {week.converted / week.visits:.1%} of feed visits ended in an order, against "
            f"{against}. Preview what new users are shown, and look for areas with too few restaurants.",
        )


def _is_well_below(own: Traffic, other: Traffic) -> bool:
    if not (own.visits and other.visits):
        return False
    gap = other.converted / other.visits - own.converted / own.visits
    both = (own.converted + other.converted) / (own.visits + other.visits)
    # Three errors and not two, since one person's visits are alike and this is asked every day.
    noise = 3 * math.sqrt(both * (1 - both) * (1 / own.visits + 1 / other.visits))
    return gap > max(noise, _MATTERS * other.converted / other.visits)


def _share(report: Report) -> Iterator[Check]:
    if not (report.city and report.traffic) or (today := report.traffic[-1]).top_cards < _ENOUGH_CARDS:
        return
    planned, actual = report.city.exploration_share(report.day), today.explore_cards / today.top_cards
    figures = f"It took {actual:.1%} of the day's places, and the plan is {planned:.0%}."
    # A handful of newcomers cannot fill the slots: some are shut, too far away, or shown anyway.
    if actual < planned / 2 and len(report.newcomers) - len(report.restaurants("paused")) > _ENOUGH_NEWCOMERS:
        remedy = "Ask the backend team whether the app drops those cards, or shows a feed of its own."
        yield Check("Exploration is far below its plan", "warn", f"{figures} {remedy}")
    elif actual > 1.5 * planned + 0.02:
        remedy = "Ask the backend team whether the app logs every card that is seen."
        yield Check("Exploration is far above its plan", "warn", f"{figures} {remedy}")


def _quality(report: Report) -> Iterator[Check]:
    details = []
    for name, worse in ("rating", "lower"), ("cancellation_rate", "higher"):
        explored, usual = report.figures[f"exploration_{name}", "all"], report.figures[name, "all"]
        if compare(explored, usual) == worse:
            details.append(f"{METRICS[explored.metric].title}: {_shown(explored)}, against {_shown(usual)} overall")
    if details:
        remedy = "Check how new restaurants are vetted before they are listed."
        yield Check("Orders through exploration go worse than others", "warn", remedy, details)


def _logging(report: Report) -> Iterator[Check]:
    *earlier, today = report.traffic[-8:] or [Traffic()]
    if Traffic.sum(earlier).visits > 100 and today == Traffic() and not report.outcome.blocking:
        remedy = "Unless the city was shut, ask the backend team about the impression log."
        yield Check("No feed visits were logged for the day", "warn", remedy)


def _shown(figure: Figure) -> str:
    return METRICS[figure.metric].show(figure.value or 0)


def _new_restaurants(count: int) -> str:
    return "1 new restaurant is" if count == 1 else f"{count:,} new restaurants are"


def _first_few(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _NAMED:,} more, under “New restaurants”"] if len(lines) > _NAMED else []
    return [*lines[:_NAMED], *more]
