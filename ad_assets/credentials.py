"""Secret references, and keeping what they resolve to out of every message."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from ad_assets.errors import Problem

_SHORTEST_SECRET = 6  # Masking a shorter one would garble ordinary words.
_patterns = [
    r"eyJ[\w-]+\.eyJ[\w.-]*",  # This is a signed assertion, which buys a token.
    r"(?<=\?)[\w-]+=[^\s\"')]+",  # This is the query of a signed link.
]
_secrets: set[str] = set()


def conceal(*secrets: str) -> None:
    """From now on `scrub` masks these."""
    _secrets.update(secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)


def conceal_tokens(prefix: str) -> None:
    """From now on `scrub` masks each word that starts with this pattern, also a token that we never got to read."""
    _patterns.append(rf"(?:{prefix})[^\s\"']+")


def scrub(message: object) -> str:
    """Vendors and libraries echo what they were sent, so their words pass through here."""
    text = str(message)
    for secret in sorted(_secrets.copy(), key=len, reverse=True):
        text = text.replace(secret, "***")
    return re.sub("|".join(_patterns), "***", text)


def _is_reference(value: str) -> str:
    if not re.fullmatch(r"(env|file|aws-secret):\S.*", value):
        raise ValueError("write a reference (env:NAME, file:PATH or aws-secret:NAME), not the secret itself")
    return value


SecretReference = Annotated[str, AfterValidator(_is_reference)]


@dataclass
class Credentials:
    """Resolves references to secrets."""

    root: Path
    secrets_manager: Callable[[], Any]

    def text(self, reference: str) -> str:
        scheme, _, name = reference.partition(":")
        secret = {"env": self._variable, "file": self._file, "aws-secret": self._aws}[scheme](name).strip()
        conceal(secret)
        return secret

    def fields(self, reference: str, *required: str) -> dict[str, Any]:
        """Returns a secret that is a JSON object with the required keys."""
        try:
            fields = json.loads(self.text(reference))
        except ValueError:
            fields = None
        if not isinstance(fields, dict):
            raise Problem(f"The secret {reference} is not a JSON object. It needs {', '.join(required)}.")
        if missing := [key for key in required if not (fields.get(key) and isinstance(fields[key], str))]:
            raise Problem(f"The secret {reference} lacks {', '.join(missing)}. Add it to the JSON, as text.")
        conceal(*(str(fields[key]) for key in fields if re.search("secret|_token|private_key", key)))
        return fields

    def _variable(self, name: str) -> str:
        if not os.environ.get(name):
            raise Problem(f"The secret env:{name} is missing. Set the environment variable {name}.")
        return os.environ[name]

    def _file(self, name: str) -> str:
        path = self.root / Path(name).expanduser()
        try:
            return path.read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise Problem(f"The secret file:{name} is missing: {path}: {error.strerror}. Put it there.") from None

    def _aws(self, name: str) -> str:
        from botocore.exceptions import BotoCoreError, ClientError

        from ad_assets.http import network_cure

        try:
            answer = self.secrets_manager().get_secret_value(SecretId=name)
        except (BotoCoreError, ClientError, ValueError) as error:
            cure = (
                network_cure(error) or "Check its name, AWS_DEFAULT_REGION and the right secretsmanager:GetSecretValue"
            )
            raise Problem(
                f"The secret aws-secret:{name} is missing or cannot be read: {scrub(error)} {cure}."
            ) from None
        return answer.get("SecretString") or answer["SecretBinary"].decode(errors="replace")
