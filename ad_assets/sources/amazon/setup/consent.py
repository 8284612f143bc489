"""Amazon's consent, which yields a refresh token. Nowhere else is a secret shown or saved."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from ad_assets.credentials import Credentials, conceal
from ad_assets.engine.reports.calls import LoginDead, patiently
from ad_assets.errors import BadUsage, Problem
from ad_assets.sources.amazon.api.transport import Transport
from ad_assets.sources.amazon.source import Amazon
from ad_assets.sources.interview import Draft, Interview, save

_SCOPE = "advertising::campaign_management"
_CLIENT = ("client_id", "client_secret")
_OWNER_ONLY = 0o600


@dataclass
class _InHand(Credentials):
    """A login that its reference may not hold yet."""

    login: dict[str, str]

    def text(self, reference: str) -> str:
        return json.dumps(self.login)


def new_login(interview: Interview, draft: Draft, amazon: Amazon, taken: list[str]) -> tuple[str, Credentials]:
    """Returns the login's reference, and the credentials with which to try it."""

    def keep(answer: str) -> str:
        if not answer:
            return ""
        path = Path(answer.removeprefix("file:")).expanduser()
        if path.exists() and not interview.confirm(f"{path} exists. Replace it?"):
            raise BadUsage(f"{path} was left as it is. Name another file.")
        _save(interview, path, login)
        return draft.reference(answer)

    def place(answer: str) -> str:
        if (reference := draft.reference(answer or default)) in taken:
            raise BadUsage(f"{reference} holds another login. Name a new place.")
        return reference

    login = _consent(interview, Transport(amazon.settings), _ask_client(interview))
    reference = interview.ask("File to save the login in (Enter shows the token once instead)", keep)
    if not reference:
        _show(interview, login)
        default = f"env:AMAZON_ADS_{len(taken) + 1}" if taken else "env:AMAZON_ADS"
        reference = interview.ask("Where you will keep it", place, default)
        draft.awaited.append(reference)
    usual = amazon.context.credentials
    return reference, _InHand(usual.root, usual.secrets_manager, login)


def renew(interview: Interview, source: Amazon) -> None:
    """Gets a new refresh token for a login that the settings name. They stay as they are."""
    amazon, credentials = source.settings, source.context.credentials
    _require_terminal(interview)
    reference = amazon.logins[0]
    if len(amazon.logins) > 1:
        interview.show(amazon.logins)
        reference = interview.pick_one("Login to renew", amazon.logins, default="1")
    try:
        known = credentials.fields(reference, *_CLIENT)
    except Problem:
        known = _ask_client(interview)
    login = _consent(interview, Transport(amazon), {key: known[key] for key in _CLIENT})
    path = credentials.root / Path(reference.removeprefix("file:")).expanduser()
    if reference.startswith("file:") and interview.confirm(f"Save it in {path}?", default=True):
        _save(interview, path, login)
    else:
        _show(interview, login)
        interview.say(f"Put it in {reference}, then run `ad-assets doctor`.")


def _require_terminal(interview: Interview) -> None:
    if not interview.interactive:
        raise BadUsage("Consent needs a terminal. Without one, name a login that exists with --amazon-login.")


def _ask_client(interview: Interview) -> dict[str, str]:
    def required(answer: str) -> str:
        if not answer:
            raise BadUsage("Copy it from the security profile's Web Settings at developer.amazon.com.")
        return answer

    _require_terminal(interview)
    interview.say("These are in your Login with Amazon security profile, under Web Settings.")
    client_id = interview.ask("Client ID", required)
    client_secret = interview.ask("Client secret (hidden)", required, hidden=True)
    conceal(client_secret)
    return {"client_id": client_id, "client_secret": client_secret}


def _consent(interview: Interview, transport: Transport, client: dict[str, str]) -> dict[str, str]:
    return_url = interview.ask("One of its Allowed Return URLs", str, "https://amazon.com")
    state = secrets.token_urlsafe(12)
    query = {"client_id": client["client_id"], "scope": _SCOPE, "response_type": "code"}
    interview.say("\nOpen this address, sign in to the advertising account, and allow access:\n")
    interview.say(f"{transport.settings.consent_url}?{urlencode(query | {'redirect_uri': return_url, 'state': state})}")
    interview.say("\nThen paste the address that you land on. It is good for five minutes.")

    def redeem(answer: str) -> str | LoginDead:
        form = client | {"grant_type": "authorization_code", "redirect_uri": return_url}
        form["code"] = _code(answer, state)
        conceal(form["code"])
        try:
            token = patiently(lambda: transport.token(client["client_id"], **form), transport.settings.poll_seconds)
        except LoginDead as refusal:
            if "invalid_grant" not in str(refusal):
                return refusal  # The client is wrong, which no other code cures.
            raise Problem("Amazon refuses the code: it is used or too old. Open the address again.") from None
        return token.refresh_token

    token = interview.ask("Address, or its code (hidden)", redeem, hidden=True)
    if isinstance(token, LoginDead):
        interview.say(token, "error")
        return _consent(interview, transport, _ask_client(interview))
    interview.found("Amazon gave a refresh token. In a year, run `ad-assets init --renew`")
    return client | {"refresh_token": token}


def _code(answer: str, state: str) -> str:
    if answer and not set(answer) & set("=/"):
        return answer
    query = dict(parse_qsl(answer.partition("#")[0].rpartition("?")[2]))
    if "error" in query:
        cause = query.get("error_description") or query["error"]
        raise Problem(f"Amazon gave no consent: {cause}. Open the address again.")
    if "code" not in query:
        raise BadUsage("That holds no code. Paste the whole address that Amazon sent you on to.")
    if query.get("state") != state:
        raise BadUsage("That address answers another request: its `state` differs. Open the one above.")
    return query["code"]


def _save(interview: Interview, path: Path, login: dict[str, str]) -> None:
    save(path, json.dumps(login, indent=2) + "\n", _OWNER_ONLY)
    interview.found(f"saved in {path}, which only you can read. Keep it out of version control")


def _show(interview: Interview, login: dict[str, str]) -> None:
    interview.say("\nThe login is shown this once. Fill in the client secret, and keep it safe:\n")
    interview.reveal(json.dumps(login | {"client_secret": "YOUR CLIENT SECRET"}))
    interview.say("")
