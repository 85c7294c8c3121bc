"""The JSON documents in the store. Their JSON Schemas are generated from these classes."""

import datetime as dt
import hashlib
import operator
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from firstbite.config import Exploration, RankBy
from firstbite.errors import StoreError, describe
from firstbite.store.files import Files


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()


class Versioned(Document):
    format: Literal[1] = Field(default=1, description="A reader must refuse a format that it does not know.")


def parse[D: Document](kind: type[D], data: bytes, path: str) -> D:
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        raise StoreError(
            f"{path} is damaged, or was written by a newer firstbite ({describe(error)[:200]}). "
            "Restore the file from a backup, or upgrade."
        ) from None


class FileRef(Document):
    path: str = Field(pattern=r"^(public|personal)(/[^./][^/]*)+$", description="From the root of the store.")
    sha256: str
    size: int

    @classmethod
    def of(cls, path: str, data: bytes) -> FileRef:
        return cls(path=path, sha256=hashlib.sha256(data).hexdigest(), size=len(data))

    def read(self, files: Files) -> bytes:
        data = files.read(self.path)
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise StoreError(f"{self.path} does not match its checksum. Run its date again, or roll back.")
        return data


class ModelRef(Document):
    model_id: str
    trained_through: dt.date | None = Field(description="Null for the untrained popularity-and-distance ranker.")
    files: dict[str, FileRef]


class City(Document):
    name: str
    timezone: str
    launch_date: dt.date
    meals: dict[str, int] = Field(description="The local hour at which each meal starts.")
    exploration: Exploration

    def launch_week(self, day: dt.date) -> int:
        """Week 1 starts on the launch date. Any day before it is in week 0."""
        return max(0, (day - self.launch_date).days // 7 + 1)

    def exploration_share(self, day: dt.date) -> float:
        """A pure function of the calendar and the day served."""
        plan, week = self.exploration, max(1, self.launch_week(day))
        return min(plan.cap, plan.weekly_shares[week - 1] if week <= len(plan.weekly_shares) else plan.steady_share)

    def exploring(self, plan: Exploration) -> City:
        """The city as an arm with its own plan has it."""
        return self.model_copy(update={"exploration": plan})


class Totals(Document):
    """What the next release is compared with."""

    restaurants: int
    orders: int
    views: int
    vegetarians: int
    diets: int
    opening_hours: int
    ranges: int
    median_price: float | None
    customers: int | None = Field(default=None, description="The accounts that ordered in the last four weeks.")
    known_customers: int | None = Field(default=None, description="Those of them that the users table has.")


class Manifest(Versioned):
    release_id: str
    date: dt.date = Field(description="The last complete local day of data. The release serves the day after.")
    city: City
    totals: Totals
    model: ModelRef
    files: dict[str, FileRef]


class UserBuckets(Versioned):
    """A user's bucket is the first two bytes of the SHA-256 of their id, as a big-endian number, modulo the count."""

    tables: dict[str, list[FileRef | None]] = Field(description="Each table's files by bucket. Null is an empty one.")


class ReleaseRef(Document):
    release_id: str
    date: dt.date
    manifest: FileRef
    rolled_back: bool = False


class LogEntry(Versioned):
    """The whole state of a city. The entry with the highest number is in force."""

    city: str
    action: Literal["publish", "closures", "rollback", "resume", "block", "unblock"]
    at: AwareDatetime
    note: str = ""
    live: ReleaseRef
    held: bool = Field(default=False, description="While true, new releases are stored but do not go live.")
    blocked: list[str] = Field(default=[], description="Restaurants that no feed may show.")
    closures: dict[str, AwareDatetime] = Field(default={}, description="Restaurants to leave out from that moment.")
    temporary_closures: dict[str, list[tuple[AwareDatetime, AwareDatetime]]] = Field(
        default={}, exclude_if=operator.not_, description="Restaurants to leave out during each [from, until)."
    )
    releases: list[ReleaseRef] = Field(description="Every release that is kept, in the order of publishing.")


class Restaurant(Document):
    restaurant_id: str
    name: str | None = None
    area: str | None = None
    cuisines: list[str] = []
    price: float | None = None
    diet: Literal["veg", "mixed", "non_veg"] | None = Field(default=None, description="Null is unknown.")
    menu_text: str | None = None
    open_minutes: list[tuple[int, int]] | None = Field(
        default=None, description="[from, until) in local minutes after Monday 00:00. Null is unknown: treat as open."
    )
    lat: float | None = None
    lon: float | None = None
    delivery_km: float | None = Field(default=None, description="Great-circle range. Null is no limit.")
    delivery_minutes: float | None = None
    has_unreadable_hours: bool = Field(default=False, description="It comes after all that are known to be open.")
    chain: str | None = Field(default=None, description="Null is its name.")
    rating: float | None = None
    rating_count: float | None = None
    features: dict[str, float] = Field(default={}, exclude_if=operator.not_, description="The declared ones.")
    listed_at: AwareDatetime
    closed_at: AwareDatetime | None = None


class Restaurants(Versioned):
    restaurants: list[Restaurant]


class ReadyList(Document):
    area: str | None = Field(description="Null is the whole city. Use it for any area that has no list.")
    meal: str
    diet: Literal["any", "veg"]
    no_supply: bool = Field(description="True where no restaurant can serve this area, meal and diet.")
    restaurant_ids: list[str] = Field(description="Best first.")
    starters: list[str] = Field(default=[], description="Those of them whose source is `starter`.")


class ReadyLists(Versioned):
    lists: list[ReadyList]


class Newcomer(Document):
    restaurant_id: str
    state: Literal["exploring", "paused"]
    paused_for: str | None
    weight: float = Field(description="Its share of the exploration slots, before a request's filters and context.")
    floor_weight: float = Field(default=0, description="The part of that which it gets for the view floor's sake.")
    age_days: int
    views: int
    views_owed: int = Field(description="How far it would be behind the view floor's pace with no view tomorrow.")


class ArmPlan(Document):
    name: str
    below: int = Field(description="A user is in the first arm for which their 32-bit hash is below this.")
    ranking: RankBy
    starter_lists: bool
    exploration: Exploration = Field(description="In place of the city's.")
    restaurants: list[Newcomer] = Field(description="In place of the city's, and learned from this arm's own views.")


class ExperimentPlan(Document):
    name: str
    first_day: dt.date
    last_day: dt.date | None
    arms: list[ArmPlan]


class Newcomers(Versioned):
    daily_slots: int | None = Field(default=None, description="Expected tomorrow. Null with no impression log.")
    restaurants: list[Newcomer] = Field(default=[], description="A restaurant that is not here has graduated.")
    experiments: list[ExperimentPlan] = Field(
        default=[], exclude_if=operator.not_, description="Running or still to come. No two share a day."
    )


class StarterRow(Document):
    area: str | None = Field(description="Null is every area.")
    meal: str | None = Field(description="Null is every meal.")
    first_day: dt.date | None
    last_day: dt.date | None
    restaurant_ids: list[str] = Field(description="Every restaurant that fits the row.")


class LocalOrders(Document):
    area: str | None
    meal: str
    orders: int


class StarterLists(Versioned):
    weeks: int = Field(default=0, description="The last launch week in which they count.")
    pretend_orders: float = 1
    rows: list[StarterRow] = Field(default=[], description="Best first.")
    local_orders: list[LocalOrders] = []


SCHEMAS: dict[str, type[Document]] = {
    "log-entry": LogEntry,
    "manifest": Manifest,
    "buckets": UserBuckets,
    "restaurants": Restaurants,
    "lists": ReadyLists,
    "exploration": Newcomers,
    "starters": StarterLists,
}
