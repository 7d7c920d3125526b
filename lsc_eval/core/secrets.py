"""Keeping keys out of arguments, which are written to the results."""

import json
import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from lsc_eval.core.errors import InputError

OPENAI_URL = "https://api.openai.com/v1"
KEY_VARIABLE = "OPENAI_API_KEY"
_SECRET = re.compile(r"(?:^|,)\s*(api_key|token|auth_token|hf_token)\s*=")
_SECRET_FIELD = re.compile(r'"((?:x.)?api.?key|(?:\w+_)?password|authorization)\\?":', re.I)
_CONVENTIONAL_NAME = re.compile(r"[A-Z][A-Z0-9]{0,15}|[A-Z0-9]*(_[A-Z0-9]{1,19})+")


def check_url(url: str) -> str:
    """A server's base URL, without a route or a final slash."""
    try:
        parts = urlsplit(url)
        # A slash in a password ends the host early, and leaves a port that is no number.
        plain = parts.port != 0 and not ("@" in parts.netloc or parts.query or parts.fragment)
    except ValueError:
        plain = False
    if not plain or parts.scheme not in ("http", "https"):
        raise InputError(
            "A server's URL looks like http://localhost:8000/v1, without credentials or a query, "
            f"since it is written to the results. A key goes in {KEY_VARIABLE}."
        )
    return url.rstrip("/").removesuffix("/completions").removesuffix("/chat")


def key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(
            f"The key in {variable} holds a character that no key has, such as a curly quote or a "
            "line break. Set it again, between straight quotes."
        )
    return key


def refuse_secrets(arguments: Mapping[str, object]) -> None:
    """Check model arguments or task options. No message repeats a value."""
    for name, value in arguments.items():
        if found := _secret_in(name, value):
            raise InputError(
                f"Arguments are written to the results, so {found[1]} is refused. Put a server's "
                f"key in {KEY_VARIABLE} (or name a variable with api_key_env=), the hub's in "
                "HF_TOKEN."
            )
        if name in ("base_url", "judge_url") and value:
            check_url(str(value))
        if name in ("api_key_env", "judge_key_env") and not _names_a_variable(str(value)):
            raise InputError(
                f"{name} takes the name of an environment variable, such as {KEY_VARIABLE}, and "
                "never the key itself, since arguments are written to the results."
            )


def _secret_in(name: str, value: object) -> re.Match[str] | None:
    if name.endswith(("extra_body", "header")):
        return _SECRET_FIELD.search(json.dumps(value, default=str))
    lists_arguments = name in ("encoder", "judge_local")
    return _SECRET.search(str(value) if lists_arguments else f"{name}=")


def _names_a_variable(name: str) -> bool:
    """One that is not set passes if it looks like a name, since a local server needs no key."""
    return name in os.environ or bool(_CONVENTIONAL_NAME.fullmatch(name))
