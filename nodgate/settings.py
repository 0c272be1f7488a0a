"""Configuration from the environment and `.env`."""

import io
import os
import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot import usercode
from bot.limits import Limits
from bot.policy.model import Policy
from bot.text.decoding import decode
from bot.text.durations import parse_duration
from nodgate import api_settings
from store.database import RETENTION
from store.errors import NodgateError
from store.records.notes import COMMAND
from store.signing import PUBLIC

Duration = Annotated[
    timedelta, BeforeValidator(lambda v: parse_duration(v) if isinstance(v, str) else v)
]
_SHORTEST_KEY = 20
_FORMS = {
    "nodgate_command": "write a slash and up to 31 letters, digits, - or _, like /approvals",
    "nodgate_namespace": "use only letters, digits and . - _",
    "nodgate_log_level": "choose debug, info, warning or error",
}


class MissingModelError(usercode.UserCodeError):
    """The agent does not load, since its model's client lacks a setting."""


class Settings(BaseSettings):
    """Each field is the variable of that name in capitals."""

    model_config = SettingsConfigDict(env_ignore_empty=True, str_strip_whitespace=True, frozen=True)

    slack_bot_token: str = Field(default="", repr=False)
    slack_app_token: str = Field(default="", repr=False)
    slack_signing_secret: str = Field(default="", repr=False)
    slack_api_url: str = "https://slack.com/api/"
    redis_url: str = Field(default="", repr=False)
    host: str = "127.0.0.1"
    port: int = Field(default=3000, ge=0, le=65535)
    nodgate_agent: str = "agent.py:agent"
    nodgate_policy: Path = Path("approvals.yaml")
    nodgate_command: str = Field(default=COMMAND, pattern=r"^/[\w-]{1,31}$")
    nodgate_namespace: str = Field(default="nodgate", pattern=r"^[\w.-]+$")
    nodgate_log_level: str = Field(default="info", pattern=r"(?i)^(debug|info|warning|error)$")
    nodgate_signing_key: str = Field(default="", repr=False)
    nodgate_old_keys: str = Field(default="", repr=False)
    nodgate_slack_limits: Literal["on", "off"] = "on"
    nodgate_lease: Duration = Limits.lease
    nodgate_model_timeout: Duration = timedelta(minutes=5)
    nodgate_tool_timeout: Duration | None = None
    nodgate_retention: Duration = RETENTION
    nodgate_audit_retention: Duration = Limits.audit_retention
    nodgate_quiet_retention: Duration | None = None
    nodgate_turns_per_minute: int = Field(default=Limits.turns_per_minute, gt=0)
    nodgate_open_requests: int = Field(default=Limits.open_requests, gt=0)
    nodgate_api_tokens: str = Field(default="", repr=False)
    nodgate_callback_urls: str = Field(default="", repr=False)
    nodgate_callback_secrets: str = Field(default="", repr=False)

    @field_validator("nodgate_signing_key")
    @classmethod
    def _cannot_be_guessed(cls, key: str) -> str:
        """Anyone may have the public key, and can try guesses against it."""
        if 0 < len(key) < _SHORTEST_KEY or key.startswith(PUBLIC):
            raise ValueError(
                f"it must be a secret of at least {_SHORTEST_KEY} characters, as from `openssl "
                "rand -base64 32`. If the bot has signed with this one, move it to NODGATE_OLD_KEYS"
            )
        return key

    @field_validator("nodgate_api_tokens")
    @classmethod
    def _are_tokens(cls, text: str) -> str:
        api_settings.tokens(text)
        return text

    @field_validator("nodgate_callback_urls")
    @classmethod
    def _belong_to_tokens(cls, text: str, info: ValidationInfo) -> str:
        api_settings.urls(text, info.data.get("nodgate_api_tokens", ""))
        return text

    @field_validator("nodgate_callback_secrets")
    @classmethod
    def _sign_every_callback(cls, text: str, info: ValidationInfo) -> str:
        api_settings.signing_keys(text, info.data.get("nodgate_callback_urls", ""))
        return text

    @field_validator("slack_api_url")
    @classmethod
    def _ends_in_slash(cls, url: str) -> str:
        if not url.startswith(("http://", "https://")):
            raise ValueError("it must start with https://")
        return url.rstrip("/") + "/"

    @property
    def limits(self) -> Limits:
        return Limits(
            lease=self.nodgate_lease,
            audit_retention=self.nodgate_audit_retention,
            quiet_retention=self.nodgate_quiet_retention,
            turns_per_minute=self.nodgate_turns_per_minute,
            open_requests=self.nodgate_open_requests,
        )

    @property
    def signing_secret(self) -> str:
        if not (secret := self.nodgate_signing_key or self.slack_bot_token):
            raise NodgateError(
                "Set NODGATE_SIGNING_KEY as the bot has it, or else SLACK_BOT_TOKEN."
            )
        return secret

    @property
    def old_keys(self) -> list[str]:
        """The secrets that have signed before, or their public keys."""
        return [key.strip() for key in re.split("[,\n]", self.nodgate_old_keys) if key.strip()]

    @property
    def old_secrets(self) -> list[str]:
        return [key for key in self.old_keys if not key.startswith(PUBLIC)]

    @property
    def api_tokens(self) -> list[tuple[str, str]]:
        return api_settings.tokens(self.nodgate_api_tokens)

    @property
    def receivers(self) -> dict[str, tuple[str, list[bytes]]]:
        """The callback URL and its signing keys, by the token's name."""
        urls = api_settings.urls(self.nodgate_callback_urls, self.nodgate_api_tokens)
        keys = api_settings.signing_keys(self.nodgate_callback_secrets, self.nodgate_callback_urls)
        return {name: (url, keys[name]) for name, url in urls.items()}

    @property
    def api_secrets(self) -> list[str]:
        """What the logs must mask."""
        lists = (self.nodgate_api_tokens, self.nodgate_callback_urls, self.nodgate_callback_secrets)
        return [value for text in lists for _, value in api_settings.pairs(text, "VALUE")]

    def wants_agent(self, policy: Policy) -> bool:
        """False if there are API tools, and no agent is named or in the folder."""
        usual = Path(self.nodgate_agent.partition(":")[0])
        return "nodgate_agent" in self.model_fields_set or usual.exists() or not policy.api_tools

    def load_agent(self) -> object:
        from bot.framework.guard.tool_lock import lock_tools  # Slow to import.

        lock_tools()  # First, since their module may take a tool's function as it loads.
        try:
            return usercode.load(self.nodgate_agent, Path.cwd())
        except usercode.UserCodeError as error:
            # Without a key, the framework's OpenAI client asks for Azure's settings instead.
            if type(error.__cause__).__name__ != "SettingNotFoundError":
                raise
            raise MissingModelError(
                "Set your model's key and name in .env, such as OPENAI_API_KEY and OPENAI_MODEL. "
                f"{error}"
            ) from error

    def agent_for(self, policy: Policy) -> object:
        """The user's agent. None for a bot that serves only the API."""
        if self.wants_agent(policy):
            return self.load_agent()
        if not (self.nodgate_api_tokens or policy.callers):
            raise NodgateError(
                "There is no agent.py and the API is off, so there is nothing to serve; name an "
                "agent, or set NODGATE_API_TOKENS to ci:TOKEN."
            )
        return None

    def require_slack(self) -> None:
        if not self.slack_bot_token:
            raise NodgateError(
                "SLACK_BOT_TOKEN is not set; put your app's xoxb- token in .env, "
                "or try `nodgate demo`, which needs none."
            )
        if not (self.slack_app_token or self.slack_signing_secret):
            raise NodgateError(
                "Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP, in .env."
            )


def load_settings(**given: Any) -> Settings:
    load_env_file(strict=True)
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0])
        problem = _FORMS.get(field) or first["msg"].removeprefix("Value error, ")
        raise NodgateError(f"{field.upper()} is not usable: {problem}") from error


def load_env_file(*, strict: bool) -> None:
    """Read `.env` into the environment, where the user's agent finds its own keys too."""
    for name, value in read_env_file(Path(".env"), strict=strict).items():
        if value and not os.environ.get(name):
            try:
                os.environ[name] = value
            except UnicodeEncodeError as error:
                raise NodgateError(
                    f"{name} in .env has a character that this locale lacks; set PYTHONUTF8=1."
                ) from error


def read_env_file(path: Path, *, strict: bool = False) -> dict[str, str | None]:
    """`strict` refuses a line that would be skipped, such as a mistyped or repeated REDIS_URL."""
    try:
        data = path.read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        return {}
    except OSError as error:
        raise NodgateError(f"Cannot read {path}: {error.strerror}.") from error
    if not (decoded := decode(data)):
        raise NodgateError(f"{path} is not plain text; save it as UTF-8.")
    text = decoded.text
    earlier: dict[str, tuple[int, str]] = {}
    for binding in parse_stream(io.StringIO(text, newline=None)) if strict else ():
        source, name, value = binding.original.string, binding.key or "", binding.value or ""
        line = binding.original.line + source[: -len(source.lstrip())].count("\n")
        # "NAME:VALUE" parses as a name without a value.
        if binding.error or ":" in name:
            raise NodgateError(f"{path}:{line}: write it as NAME=VALUE, and close any quotes.")
        first, before = earlier.get(name.lower(), (0, value))
        if before != value and not re.search(rf"\$\{{{re.escape(name)}[:}}]", value):
            raise NodgateError(
                f"{path}:{line}: {name} is set on line {first} too, which would be lost; keep one "
                "line, with commas between the items of a list."
            )
        if value and name.lower() in Settings.model_fields:
            earlier[name.lower()] = line, value
    return dotenv_values(stream=io.StringIO(text, newline=None))
