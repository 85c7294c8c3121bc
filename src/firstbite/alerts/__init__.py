"""Tells people what is wrong in a store, once, and again when it is over."""

from datetime import UTC, datetime

from firstbite import progress
from firstbite.alerts.settings import AlertSettings
from firstbite.errors import FirstbiteError
from firstbite.store.files import Files


def notify(files: Files) -> None:
    """Sends what is due at the end of a night. It never raises, since a failed alert must not fail the night."""
    try:
        if (settings := AlertSettings.from_environment()).has_urls:
            from firstbite.alerts.sending import send_due

            for problem in send_due(files, settings, datetime.now(UTC)).problems:
                progress.say(str(problem))
    except Exception as error:
        # Another library's message might quote a URL.
        progress.say(f"Alerts were not sent: {error if isinstance(error, FirstbiteError) else type(error).__name__}")
