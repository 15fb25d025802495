"""The settings of AWS's own tools that the storage library does not look for."""

import configparser
import os

from agent_relay.errors import RelayError

_SIGNED_IN = ("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE")
_OVERRIDDEN_BY = {
    "aws_access_key_id": _SIGNED_IN,
    "aws_secret_access_key": _SIGNED_IN,
    "aws_session_token": _SIGNED_IN,
    "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "endpoint_url": ("AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
}


def profile_settings() -> dict[str, str]:
    """From `~/.aws`, those that no variable overrides."""
    profile = _profile()
    return {
        name: profile[name]
        for name, variables in _OVERRIDDEN_BY.items()
        if profile.get(name) and not any(map(os.environ.get, variables))
    }


def _profile() -> dict[str, str]:
    name = os.environ.get("AWS_PROFILE") or "default"
    settings: dict[str, str] = {}
    for variable, usual, section in (
        ("AWS_CONFIG_FILE", "~/.aws/config", name if name == "default" else f"profile {name}"),
        ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", name),
    ):
        path = os.path.expanduser(os.environ.get(variable) or usual)
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError) as error:  # its words would quote a secret
            raise RelayError(f"{path} is not an INI file in UTF-8. Correct it.") from error
        if parser.has_section(section):
            settings.update(parser[section])
    return settings
