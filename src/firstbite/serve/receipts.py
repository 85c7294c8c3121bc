"""A receipt is a feed's impression rows, signed. A caller says which cards were seen, and can change none of them."""

import hashlib
from collections.abc import Iterable
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from itsdangerous import BadData, URLSafeSerializer

from firstbite.errors import UsageError
from firstbite.serve.schemas import Seen

type Row = dict[str, Any]


class Receipts:
    def __init__(self, key: bytes) -> None:
        self._signer = URLSafeSerializer(key, salt="receipt", signer_kwargs={"digest_method": hashlib.sha256})

    def issue(self, rows: list[Row], timezone: str) -> str:
        return self._signer.dumps({"timezone": timezone, "rows": rows})

    def redeem(self, reports: Iterable[Seen]) -> list[Row]:
        """The rows of the cards that were seen. One bad report refuses them all."""
        return [row for number, seen in enumerate(reports) for row in self._rows(seen, f"seen.{number}")]

    def _rows(self, seen: Seen, field: str) -> list[Row]:
        try:
            receipt = self._signer.loads(seen.receipt)
        except BadData:
            raise UsageError(f"{field}.receipt: is not this log's. Send it just as the feed gave it.") from None
        cards, zone = {row["restaurant_id"]: row for row in receipt["rows"]}, ZoneInfo(receipt["timezone"])
        rows = {}
        for number, restaurant in enumerate(seen.restaurant_ids):
            if restaurant not in cards:
                raise UsageError(f"{field}.restaurant_ids.{number}: is not in the feed that the receipt is for.")
            # The night would read a time with no offset in the exports' zone, which need not be the city's.
            shown_at = datetime.fromisoformat(cards[restaurant]["shown_at"])
            rows[restaurant] = cards[restaurant] | {"shown_at": shown_at.replace(tzinfo=shown_at.tzinfo or zone)}
        return list(rows.values())
