"""Fits a city's market to a snapshot's sums, in the same way for tonight's release and for training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import pyarrow as pa

from firstbite.config import Settings
from firstbite.explore.starters import hearsay
from firstbite.features.catalogue import Catalogue
from firstbite.features.market import Market
from firstbite.posterior.fit import fit_market
from firstbite.store.formats import StarterRow


@dataclass(frozen=True)
class MarketFitter:
    settings: Settings
    starter_rows: Mapping[str, Sequence[StarterRow]]

    def fit(
        self, catalogue: Catalogue, sums: Mapping[str, pa.Table], day: date, launch: date = date.min
    ) -> tuple[dict[str, pa.Table], Market]:
        """The city at the end of a day. Training may pretend that it launched later than it did."""
        launch = max(launch, catalogue.city.launch_date)
        served = max(day + timedelta(1), launch)
        is_retired = (served - launch).days >= 7 * self.settings.starter_lists.weeks
        rows = [] if is_retired else self.starter_rows[catalogue.city.name]
        tables = fit_market(catalogue, sums, hearsay(rows, catalogue, served), self.settings.popularity)
        return tables, Market(catalogue, day, tables)
