"""Opens the input that a command names, with its settings."""

from pathlib import Path

from firstbite.config import FILE_NAME, Settings, parse_settings
from firstbite.errors import UsageError
from firstbite.store.files import Files
from firstbite.store.locations import open_files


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
