"""What has been made of each log: its splits' indexes, and its clean days, each under the version of its inputs.

A day is here from when it is cleaned. It goes live in the Delta tables only once its city has passed the gates.
"""

import datetime as dt
import time
from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from firstbite.errors import passing_over_damage
from firstbite.store.files import Files
from firstbite.store.lake import FOLDER
from firstbite.store.lake.parts import Part

LEDGERS = f"{FOLDER}/_ledger"
_KEPT_SECONDS = 2 * 24 * 3600  # From one night to the next, whatever a backfill does in between.


class CleanDay(BaseModel):
    day: dt.date
    checksum: str = ""  # Of what other logs look up in it.
    parts: list[Part] = []


class Ledger(BaseModel):
    indexes: dict[str, Part] = {}  # By the key of the split.
    days: dict[str, CleanDay] = {}  # By the version of the day's inputs.
    used_at: dict[str, float] = {}
    erased: frozenset[str] = frozenset()  # The marks of the forgotten whom its parts are known not to hold.

    @classmethod
    def read(cls, store: Files, log: str) -> Ledger:
        """One that is damaged is as good as none: all that it lists can be made again."""
        with passing_over_damage():
            data = store.read(f"{LEDGERS}/{log}.json")
            try:
                return cls.model_validate_json(data)
            except ValueError:
                pass
        return cls()

    @classmethod
    def record(
        cls, store: Files, log: str, indexes: Mapping[str, Part], days: Mapping[str, CleanDay], erased: frozenset[str]
    ) -> None:
        """Adds what a run has used, and drops what none has for two days. A lost race only costs some work again."""
        ledger, now = cls.read(store, log), time.time()
        used_at = {key: at for key, at in ledger.used_at.items() if at > now - _KEPT_SECONDS}
        used_at |= dict.fromkeys([*indexes, *days], now)
        cls(
            indexes={key: part for key, part in {**ledger.indexes, **indexes}.items() if key in used_at},
            days={key: day for key, day in {**ledger.days, **days}.items() if key in used_at},
            used_at=used_at,
            erased=ledger.erased & erased if ledger.used_at else frozenset(erased),
        ).write(store, log)

    def write(self, store: Files, log: str) -> None:
        store.write(f"{LEDGERS}/{log}.json", self.model_dump_json().encode())

    def parts(self) -> Iterable[Part]:
        return [*self.indexes.values(), *(part for day in self.days.values() for part in day.parts)]


def ledgers(store: Files) -> dict[str, Ledger]:
    logs = [name.removesuffix(".json") for name in store.names(LEDGERS)]
    return {log: Ledger.read(store, log) for log in logs}
