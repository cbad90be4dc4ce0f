"""The operator's settings: the environment, over a file named with `--env-file`."""

import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import platformdirs
from pydantic import AliasChoices, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from engine.errors import Refused


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ARCHON_", env_ignore_empty=True, env_file_encoding="utf-8-sig", extra="ignore"
    )

    app_id: str | None = None
    private_key: SecretStr | None = None
    private_key_file: Path | None = None
    webhook_secret: SecretStr | None = None
    github_api_url: str = "https://api.github.com"
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("archon-app"))
    database_url: str | None = None
    max_runs: int = Field(8, ge=1)
    max_budget_usd: float = Field(100, gt=0)
    max_budget_minutes: float = Field(720, gt=0)
    max_daily_usd: float = Field(500, gt=0)
    private_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    allowed_hosts: Annotated[tuple[str, ...] | None, NoDecode] = None
    allowed_permissions: Annotated[tuple[str, ...] | None, NoDecode] = None
    anthropic_api_key: SecretStr | None = Field(None, validation_alias="ANTHROPIC_API_KEY")
    anthropic_base_url: str | None = Field(None, validation_alias="ANTHROPIC_BASE_URL")
    # Only for `permissions` in a run from the command line.
    user_token: SecretStr | None = Field(
        None, validation_alias=AliasChoices("GH_TOKEN", "GITHUB_TOKEN")
    )
    env_file: Path | None = None

    @classmethod
    def load(cls, env_file: Path | None) -> "Settings":
        try:
            return cls(_env_file=env_file, env_file=env_file)
        except ValidationError as error:
            lines = [f"ARCHON_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors()]
            raise Refused("\n".join(lines)) from None

    @field_validator("private_hosts", "allowed_hosts", "allowed_permissions", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        words = re.sub(r":\s+", ":", value.lower()).replace(",", " ").split()
        return [word for word in words if word != "none"]

    @property
    def database(self) -> Path | None:
        if self.database_url is None:
            return None
        if not self.database_url.startswith("sqlite:///"):
            raise Refused("ARCHON_DATABASE_URL must be a SQLite URL: sqlite:////path/to/archon.db")
        return Path(self.database_url.removeprefix("sqlite:///"))

    @property
    def secret_paths(self) -> tuple[Path, ...]:
        """What no sandbox may see, wherever it lies."""
        paths = (self.data_dir, self.private_key_file, self.env_file, self.database)
        return tuple(path.resolve() for path in paths if path)

    @property
    def provider_settings(self) -> dict[str, str]:
        key = self.anthropic_api_key and self.anthropic_api_key.get_secret_value()
        url = urlsplit(self.anthropic_base_url or "https://api.anthropic.com")
        proxy = None if proxy_bypass(url.netloc) else getproxies().get(url.scheme)
        given = {
            "ANTHROPIC_API_KEY": key,
            "ANTHROPIC_BASE_URL": self.anthropic_base_url,
            "HTTPS_PROXY": proxy if url.scheme == "https" else None,
        }
        return {name: value for name, value in given.items() if isinstance(value, str)}

    def app_credentials(self) -> tuple[str, str, str]:
        """The App's id, private key and webhook secret."""
        missing = [
            name
            for name, value in {
                "ARCHON_APP_ID": self.app_id,
                "ARCHON_PRIVATE_KEY_FILE": self.private_key or self.private_key_file,
                "ARCHON_WEBHOOK_SECRET": self.webhook_secret,
            }.items()
            if not value
        ]
        if missing or not self.app_id or not self.webhook_secret:
            raise Refused(
                f"Set {', '.join(missing)} to the values of your GitHub App (docs/operations.md "
                "shows how to make one), or try `archon demo`, which needs no account."
            )
        return self.app_id, self._key(), self.webhook_secret.get_secret_value()

    def _key(self) -> str:
        if self.private_key:
            return self.private_key.get_secret_value().replace("\\n", "\n")
        assert self.private_key_file
        try:
            return self.private_key_file.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise Refused(f"ARCHON_PRIVATE_KEY_FILE cannot be read: {error}") from None
