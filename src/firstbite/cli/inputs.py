"""Opens the input that a command names, with its settings and its calendar."""

from pathlib import Path
from typing import TYPE_CHECKING

from firstbite.cli.options import LAST_DATE
from firstbite.config import FILE_NAME, Settings, parse_settings
from firstbite.errors import RejectedError, UsageError
from firstbite.store.files import Files
from firstbite.store.locations import open_files

if TYPE_CHECKING:
    from firstbite.store.formats import City


def open_input(location: str | Path, config: Path | None) -> tuple[Files, Settings]:
    """The settings are in the named file, or else in the firstbite.toml that lies with the input."""
    source = open_files(location)
    if config is None:
        return source, parse_settings(
            source.read(FILE_NAME) if source.exists(FILE_NAME) else b"", source.where(FILE_NAME)
        )
    try:
        return source, parse_settings(config.read_bytes(), str(config))
    except OSError as error:
        raise UsageError(f"Cannot read the settings in {config}: {error.strerror}. Check --config.") from None


def read_calendar(source: Files, settings: Settings, only: str | None = None) -> dict[str, City]:
    """Refuses a faulty row. With `only`, another city's fault does not count."""
    from firstbite.aggregate.catalogues import clean_cities
    from firstbite.engines.duck import DuckEngine
    from firstbite.ingest.load import load_input
    from firstbite.ingest.tables import CITIES

    with DuckEngine(LAST_DATE, settings) as engine:
        faults = load_input(engine, source, settings, LAST_DATE, [CITIES]).counts["cities"].reasons
        cities = clean_cities(engine, settings)
    if faults and (only or "").strip().lower() not in map(str.lower, cities):
        raise RejectedError("\n".join(map(str, faults)))
    return cities
