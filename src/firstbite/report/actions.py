"""What needs a person today, in plain words. Each piece of advice is something that the launch team can do."""

import math
from collections.abc import Iterator, Sequence

from firstbite.launch.checks import Check, worst_first
from firstbite.measure.definitions import METRICS
from firstbite.measure.metrics import Figure, compare
from firstbite.measure.trade import ByUsers, Estimate, Trade
from firstbite.report.areas import stopped_areas
from firstbite.report.facts import Report

_NAMED = 3  # The rest are further down the page.
_ENOUGH_NEWCOMERS = 10
_MATTERS = 0.2  # With enough visits any gap is certain. One under a fifth needs nobody's morning.
_ENOUGH_CARDS = 500
_ENOUGH_INTEREST = 20  # Sign-ups, or feed visits, of which some should have ordered.
_FEWEST_ORDERS = 0.01  # For each of them.
_SHUNNED_ORDERS = 10  # No order, from views that bring the average restaurant this many, is not bad luck.


def needs_action(report: Report) -> list[Check]:
    rules = (_orders, _areas, _paused, _starved, _shunned, _conversion, _share, _quality, _logging)
    return worst_first(check for rule in (_the_run, *(rules if report.city else ())) for check in rule(report))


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
        remedy = "New ones are built but not used. When the trouble is over, resume it under Releases in the console."
        yield Check("The city is held on earlier feeds", "warn", remedy)
    if report.store_fault:
        yield Check(
            "The published feeds cannot be read", "fail", "Pass this on to the data team:", [report.store_fault]
        )
    if overridden := [failure.message for failure in outcome.failures if failure.is_overridden]:
        yield Check("A failed check was overridden", "warn", "Ask the data team whether this was meant:", overridden)
    for warning in outcome.warnings:
        first, *details = map(str.strip, warning.splitlines())
        is_sheet = bool(outcome.sheet_mistakes) and outcome.sheet_mistakes[0] in warning
        title, _, rest = first.partition(". ")
        if is_sheet:
            remedy = "Correct them under Starter lists in the console."
            yield Check(title.rstrip(":."), "fail", remedy, details, topic="starter sheet")
        else:
            yield Check(title.rstrip(":."), "warn", f"Pass this on to the data team. {rest}".strip(), details)


def _orders(report: Report) -> Iterator[Check]:
    """The gates judge a day by earlier ones, so they pass a launch that never had an order."""
    if not report.days or report.is_closed_day:
        return
    today = report.today
    # A few orders from many visits are a matter of conversion, where there are older cities to compare with.
    interest = today.signups if today.orders and report.older_cities else max(today.signups, today.visits)
    is_stalled = interest >= _ENOUGH_INTEREST and today.orders < _FEWEST_ORDERS * interest
    # A blocked night has said already that the figures may be incomplete.
    if (is_stalled and not report.outcome.blocking) or not report.ledger.total.orders:
        seen = [_counted(count, what) for count, what in ((today.signups, "sign-up"), (today.visits, "visit")) if count]
        yield Check(
            "Next to nobody is ordering" if today.orders else "No orders were delivered",
            "fail",
            f"The day had {', '.join([*seen, _counted(today.orders, 'delivered order')])}. Place an order in the app "
            "yourself. If that works, ask the data team whether the orders export has this city. If the launch was "
            "put off, correct its date in the calendar.",
            topic="no orders",
        )


def _areas(report: Report) -> Iterator[Check]:
    if report.outcome.blocking:
        return
    daily = {
        area: [days.get(day, Trade()) for day in report.days] for area, days in report.ledger.area_days.items() if area
    }
    for stop in stopped_areas({area: [day.orders for day in days] for area, days in sorted(daily.items())}):
        visits, since = sum(day.visits for day in daily[stop.area][-stop.days :]), report.days[-stop.days]
        advice = (
            "Place an order to an address there, and ask operations whether the area has riders and is switched on."
        )
        if visits > stop.usual:
            advice = (
                f"People there still visit: {visits:,} times. Preview the area's feed in the console to see that "
                f"restaurants are open and in range. {advice}"
            )
        yield Check(
            f"{stop.area} has {'nearly ' * bool(stop.orders)}stopped ordering",
            "fail",
            f"{'On' if stop.days == 1 else 'Since'} {since.day} {since:%B} it had {_counted(stop.orders, 'order')}, "
            f"where its earlier share of the city's would be about {stop.usual:,.0f}. {advice}",
            topic=f"area {stop.area.lower()}",
        )


def _paused(report: Report) -> Iterator[Check]:
    if paused := report.restaurants("paused"):
        yield Check(
            f"{_new_restaurants(len(paused))} paused",
            "warn",
            "Too many customers were let down, so exploration has stopped. Call and find out why. If it cannot "
            "deliver, block it under Restaurants in the console.",
            _first_few([f"{row.sales.name}: {row.paused_for}" for row in paused], "New restaurants"),
        )


def _starved(report: Report) -> Iterator[Check]:
    starved = report.restaurants("starved")
    lines = [f"{row.sales.name}: {row.views:,} of {row.views_due:,} views" for row in starved]
    if report.daily_slots is None or report.views_owed <= report.daily_slots:
        if starved:
            advice = "Check the opening hours, location and delivery range of each, under Restaurants in the console."
            title = f"{_new_restaurants(len(starved))} starved of views"
            yield Check(title, "warn", advice, _first_few(lines, "New restaurants"))
        return
    # With too few visitors, nothing is wrong with any one restaurant's listing.
    state = f"{_new_restaurants(len(starved))} starved of views. " if starved else ""
    yield Check(
        "There are too few visitors for the new restaurants",
        "warn",
        f"{state}Exploration has about {report.daily_slots:,} views a day to share among "
        f"{_counted(len(report.newcomers), 'new restaurant')}, which are {report.views_owed:,} views behind their "
        "target. Bring more visitors before you list more restaurants, and tell partners to expect a slow start.",
    )


def _shunned(report: Report) -> Iterator[Check]:
    if shunned := [sales for sales in report.unsold if sales.usual_orders >= _SHUNNED_ORDERS]:
        yield Check(
            f"{_counted(len(shunned), 'restaurant')} {'is' if len(shunned) == 1 else 'are'} often seen and never "
            "ordered from",
            "warn",
            "Try to order from each in the app, and look at its photos, menu and prices. If it is on a starter list, "
            "take it off.",
            _first_few([f"{sales.name}: {sales.views:,} views" for sales in shunned], "Seen, and never ordered from"),
        )


def _conversion(report: Report) -> Iterator[Check]:
    week = ByUsers.sum(report.daily[-7:])
    others = {"the week before": report.daily[-14:-7], "the older cities": report.older_daily[-7:]}
    alike = {name: ByUsers.sum(days).conversion_like(week) for name, days in others.items()}
    if ahead := {name: other for name, other in alike.items() if other and _is_well_below(week.all, other)}:
        against = " and ".join(f"{other.value:.1%} in {name}" for name, other in ahead.items())
        days = "On the day" if len(report.days) == 1 else f"In the last {len(report.days[-7:])} days"
        yield Check(
            "Conversion has fallen" if "the week before" in ahead else "Conversion is behind the older cities",
            "warn",
            f"{days} {week.all.conversion:.1%} of visits ended in an order, against {against}, for the same mix of "
            "new and returning users. Find the weakest area and meal below, preview its feed in the console, and "
            "sign up or list what is missing there.",
        )


def _is_well_below(trade: Trade, other: Estimate) -> bool:
    gap = other.value - (trade.conversion or 0)
    both = (trade.converted + other.value * other.visits) / (trade.settled + other.visits)
    # Three errors and not two, since one person's visits are alike and this is asked every day.
    noise = 3 * math.sqrt(max(0, both * (1 - both)) * (1 / trade.settled + 1 / other.visits))
    return gap > max(noise, _MATTERS * other.value)


def _share(report: Report) -> Iterator[Check]:
    if not report.city or (today := report.today).top_cards < _ENOUGH_CARDS:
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
        remedy = "Call the new restaurants with the worst figures, and check the next ones before they are listed."
        yield Check("Orders through exploration go worse than others", "warn", remedy, details)


def _logging(report: Report) -> Iterator[Check]:
    if ByUsers.sum(report.daily[-8:-1]).all.visits > 100 and not (report.today.visits or report.outcome.blocking):
        remedy = "Unless the city was shut, ask the backend team about the impression log."
        yield Check("No feed visits were logged for the day", "warn", remedy)


def _shown(figure: Figure) -> str:
    return METRICS[figure.metric].show(figure.value or 0)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _new_restaurants(count: int) -> str:
    return "1 new restaurant is" if count == 1 else f"{count:,} new restaurants are"


def _first_few(lines: Sequence[str], section: str) -> list[str]:
    more = [f"and {len(lines) - _NAMED:,} more, under “{section}”"] if len(lines) > _NAMED else []
    return [*lines[:_NAMED], *more]
