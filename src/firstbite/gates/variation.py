"""Measures each day of a log against its city's own earlier days. The suites hold the limits.

Every series is indexed by city and day, in order.
A surprise of 3 means that the city's ordinary ups and downs would give such a day once in a thousand.
"""

import numpy as np
import pandas as pd
import scipy  # Each of its parts loads on first use.

from firstbite.features.arrays import Array

_BASELINE_DAYS = 28
_BASELINE_WEEKS = 4
_MOST_SURPRISE = 99.0


class _EarlierRows(pd.api.indexers.BaseIndexer):  # type: ignore[misc]
    """Windows that end before each row and stay in its group. A grouped `rolling` is slower."""

    groups: Array  # In order.

    def get_window_bounds(
        self,
        num_values: int = 0,
        min_periods: int | None = None,
        center: bool | None = None,
        closed: str | None = None,
        step: int | None = None,
    ) -> tuple[Array, Array]:
        rows = np.arange(num_values)
        return np.maximum(rows - self.window_size, self.groups.searchsorted(self.groups)), rows


def _past[Values: (pd.Series, pd.DataFrame)](
    statistic: str, values: Values, days: int, fewest: int, *, of_weekday: bool = False
) -> Values:
    """Returns a statistic of the city's rows before each one: the last `days` of them, if there are `fewest`."""
    groups = 7 * pd.factorize(values.index.get_level_values("city"))[0]
    if of_weekday:
        groups += pd.DatetimeIndex(values.index.get_level_values("day")).day_of_week
    order = groups.argsort(kind="stable")
    windows = values.iloc[order].rolling(_EarlierRows(window_size=days, groups=groups[order]), fewest)
    past: Values = windows.agg(statistic).iloc[order.argsort()]
    return past


def _surprise(log_chance: Array) -> Array:
    return np.asarray(np.minimum(-log_chance / np.log(10), _MOST_SURPRISE).round(1))


def volume(active: pd.Series) -> pd.DataFrame:
    """Measures how far each day's number of customers is from the usual. `active` is those numbers."""
    earlier, known_days = active.groupby("city").shift(), active.groupby("city").cumcount()
    level = _past("median", active, 7, 1)
    # A quiet weekday is judged against its own kind, and a launch that is settling against yesterday.
    weekday = _past("median", active, _BASELINE_WEEKS, 1, of_weekday=True)
    usual = np.fmin(level, weekday.where(known_days >= 7, earlier))
    # The median is 0 in a city with orders on a few days a week, where only a long silence means anything.
    sparse = _past("mean", active, _BASELINE_DAYS, 7)

    steps = _past("median", (np.log(active + 1) - np.log(earlier + 1)).abs(), _BASELINE_DAYS, 6)
    variance = ((steps * 1.48) ** 2 / 2 - 1 / (level + 1)).clip(0.12**2, 1).fillna(0.4**2)
    size = 1 / variance

    # A silence is judged as a whole, against the days before it. It must not become the new normal.
    silence = ((active > 0) | (known_days == 0)).cumsum()
    silent_days = (active == 0).groupby(silence).cumsum()
    rate = usual.where(silent_days == 1).groupby(silence).ffill()
    long_rate = np.fmax(rate, sparse.where(silent_days == 1).groupby(silence).ffill() / 2)
    silent_size = size.where(silent_days == 1).groupby(silence).ffill()
    none = -silent_size * (np.log1p(rate / silent_size) + (silent_days - 1) * np.log1p(long_rate / silent_size))

    # A fall of less than 40% is never blocked: rain or a cricket match can do that to any city.
    fell = (active > 0) & (active < 0.6 * usual) & (known_days >= 3)
    so_few = np.zeros(len(active))
    # The negative binomial distribution's CDF.
    so_few[fell] = np.log(scipy.special.betainc(size[fell], active[fell] + 1, (size / (size + usual))[fell]) + 1e-300)

    highest = _past("max", active[active > 0], _BASELINE_DAYS, 14)
    return pd.DataFrame(
        {
            "customers": active,
            "usual_customers": usual.where(active > 0, rate).round(),
            "silent_days": silent_days,
            "silence_surprise": _surprise(none.fillna(0).to_numpy()),
            "drop_surprise": _surprise(so_few),
            "surge": (active / (highest.reindex(active.index) + 10)).round(2),
        }
    )


def cut_off(hourly: pd.DataFrame) -> pd.DataFrame:
    """Finds the days whose end, or start, is all but missing. `hourly` has a column of customers for each hour."""
    before = hourly.cumsum(axis=1).to_numpy()
    baseline = _past("sum", hourly, _BASELINE_DAYS, 1).fillna(0).cumsum(axis=1).to_numpy()
    today, past = before[:, -1:], baseline[:, -1:]
    # The first 24 columns are the part of the day after each hour, and the next 24 the part up to it.
    seen = np.hstack([today - before, before])
    share = (np.hstack([past - baseline, baseline]) + 0.5) / (past + 1)
    day, part = np.nonzero((share >= 0.15) & (seen <= 0.1 * share * today) & (today > 0) & (past > 0))
    # The hours' shares vary from day to day, so a baseline of any size is worth only so many customers.
    trust = np.minimum(past[day, 0], 150)
    chances: Array = np.zeros(seen.shape)
    a, b = share[day, part] * trust, (1 - share[day, part]) * trust
    so_few = [*map(_beta_binomial_cdf, seen[day, part], today[day, 0], a, b, strict=True)]
    chances[day, part] = np.log(np.array(so_few) + 1e-300)
    worst = chances.argmin(axis=1)
    missing = [f"{'after' if part < 24 else 'before'} {part % 24 + 1:02d}:00" for part in worst]
    return pd.DataFrame({"cut_off_surprise": _surprise(chances.min(axis=1)), "missing_hours": missing}, hourly.index)


def _beta_binomial_cdf(hits: int, trials: int, a: float, b: float) -> float:
    counts = np.arange(hits + 1)
    log_ways = -np.log(trials + 1) - scipy.special.betaln(trials - counts + 1, counts + 1)
    return float(
        np.exp(log_ways + scipy.special.betaln(counts + a, trials - counts + b) - scipy.special.betaln(a, b)).sum()
    )


def rise(hits: pd.Series, trials: pd.Series) -> pd.DataFrame:
    """Measures how far a share has risen beyond four standard deviations of its usual level."""
    share = hits / trials
    past_hits, past_trials = (_past("sum", counts, 14, 3) for counts in (hits, trials))
    usual = (past_hits + 0.5) / (past_trials + 1)
    spread = np.sqrt(usual * (1 - usual) / trials + _past("var", share, 14, 3))
    beyond = (hits - 1) / trials - usual - 4 * spread
    return pd.DataFrame({"share": share, "usual": usual, "rise": beyond.clip(lower=0)}).round(3)
