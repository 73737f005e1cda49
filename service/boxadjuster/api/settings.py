"""The service's settings, from `BOXADJUSTER_*` variables."""

import re
from pathlib import Path

from pydantic import AliasChoices, Field, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from boxadjuster_client.schemas import Unit


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BOXADJUSTER_", env_ignore_empty=True, populate_by_name=True)

    models: Path | None = None
    triton: str | None = None
    api_key: SecretStr | None = None
    threads: PositiveInt | None = None
    max_requests: PositiveInt | None = None  # of each size, waiting or running
    label_studio_url: str | None = Field(
        None, validation_alias=AliasChoices("BOXADJUSTER_LABEL_STUDIO_URL", "LABEL_STUDIO_URL")
    )
    label_studio_api_key: SecretStr | None = Field(
        None, validation_alias=AliasChoices("BOXADJUSTER_LABEL_STUDIO_API_KEY", "LABEL_STUDIO_API_KEY")
    )
    label_studio_unit: Unit = "keep"

    @field_validator("label_studio_url")
    @classmethod
    def _is_web_address(cls, url: str | None) -> str | None:
        if url and not re.match(r"https?://[^/:?#\s]", url, re.IGNORECASE):
            raise ValueError("LABEL_STUDIO_URL must begin with http:// or https:// and a host")
        return url
