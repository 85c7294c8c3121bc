"""The alerts' settings. They come from the environment, because URLs hold secrets and a schedule has only the store."""

import os
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError

from firstbite.errors import UsageError, describe
from firstbite.store.status import MAX_MODEL_DAYS, MAX_RELEASE_HOURS


class AlertSettings(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, alias_generator=lambda name: f"FIRSTBITE_{name.upper()}")

    alert_urls: SecretStr = SecretStr("")
    launch_team_urls: SecretStr = SecretStr("")
    console_url: str = ""
    late_hours: float | None = Field(default=None, ge=0, le=1e6)
    max_release_hours: float = Field(default=MAX_RELEASE_HOURS, ge=0)
    max_model_days: int = Field(default=MAX_MODEL_DAYS, ge=0)

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls.model_validate({name: value for name, value in os.environ.items() if value.strip()})
        except ValidationError as error:
            raise UsageError(f"Wrong settings in the environment: {describe(error)}. See docs/alerts.md.") from None

    @property
    def has_urls(self) -> bool:
        return bool(self.alert_urls or self.launch_team_urls)
