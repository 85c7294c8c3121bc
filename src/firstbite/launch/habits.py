"""How the company's customers behave in its older cities, which is the best guess for a new one."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from firstbite.engines import Engine
from firstbite.explore.draw import POSITIONS
from firstbite.features.arrays import Array

_WAKING_HOURS = slice(7, 23)


@dataclass(frozen=True)
class Habits:
    hours: Array  # Each local hour's share of the orders.
    depth: Array  # For each position in the feed, the share of visitors who see it.
    has_views: bool
    answers: list[dict[str, Any]]  # Rows of sql/launch/launch_answers.sql.

    @classmethod
    def of(cls, engine: Engine) -> Habits:
        """With no orders, people order evenly from 07:00 to 23:00. With no views, each sees ten restaurants."""
        engine.build("launch/launch_hours", "launch/launch_depth", "launch/launch_answers")
        hours = np.full(24, 1e-3)
        hours[_WAKING_HOURS] = 5
        for row in engine.rows("SELECT * FROM launch_hours"):
            hours[row["hour"]] += row["orders"]
        views = {row["position"]: row["views"] for row in engine.rows("SELECT * FROM launch_depth")}
        depth = np.array([views.get(n + 1, 0) for n in range(max(views))]) if views else np.ones(POSITIONS)
        answers = engine.rows("SELECT * FROM launch_answers ORDER BY users, diet, favourite_cuisines")
        return cls(hours / hours.sum(), depth / depth.max(), bool(views), answers)
