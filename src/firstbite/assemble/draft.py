"""One city's release while the night's jobs are still adding to it."""

from dataclasses import dataclass, field

import pyarrow as pa

from firstbite.scorers.model import CityModel
from firstbite.store.formats import Newcomers, StarterLists


@dataclass
class Draft:
    snapshot: int  # What the city's rows are filed under in the engine.
    tables: dict[str, pa.Table]
    model: CityModel
    newcomers: Newcomers = field(default_factory=Newcomers)
    starter_lists: StarterLists = field(default_factory=StarterLists)
