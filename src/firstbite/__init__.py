"""Cold-start recommendations for a multi-city marketplace."""

from typing import TYPE_CHECKING, Any

from firstbite.errors import FirstbiteError

if TYPE_CHECKING:
    from firstbite.client import Client

__all__ = ["Client", "FirstbiteError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without NumPy.
    if name == "Client":
        from firstbite.client import Client

        return Client
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
