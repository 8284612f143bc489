"""Sends text to a webhook of Slack, Discord or Teams, in as many messages as it takes."""

import html
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ad_assets.credentials import scrub
from ad_assets.errors import Problem
from ad_assets.project import Project

MOST_MESSAGES = 5
"""No more are sent at a time. Slack takes short bursts only, and so do people."""
_PREFIX, _REST = "ad_assets: ", "\n\n{} more will follow."


class Service(NamedTuple):
    """The form of one service's messages. Vendors' text must become neither a link nor a mention."""

    longest: int
    escaped: Callable[[str], str]
    body: Callable[[str], dict[str, Any]]
    domains: tuple[str, ...] = ()


def _card(text: str) -> dict[str, Any]:
    """A workflow of Teams accepts any body, and posts only a card. A run of text is never read as Markdown."""
    lines = [
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]} for line in text.splitlines() if line
    ]
    card = {"type": "AdaptiveCard", "version": "1.2", "body": lines}
    return {
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }


SERVICES = {
    "slack": Service(3000, lambda text: html.escape(text, quote=False), lambda text: {"text": text}),
    "discord": Service(
        1950,  # It takes 2,000, and may count a character such as an emoji as two.
        lambda text: text.replace("\\", "\\\\").replace("[", "\\[").replace("<", "\\<"),
        lambda text: {"content": text, "allowed_mentions": {"parse": []}},
        ("discord.com", "discordapp.com"),
    ),
    "teams": Service(
        3000, str, _card, ("logic.azure.com", "powerplatform.com", "powerautomate.com", "webhook.office.com")
    ),
}


def send(project: Project, paragraphs: Sequence[str]) -> Iterator[int]:
    """Yields the position of each paragraph once all of it has arrived. Any others are for the next time."""
    alerts = project.settings.alerts
    if not paragraphs or not alerts or not alerts.webhook:
        return
    url = project.context.credentials.text(alerts.webhook)
    name = alerts.service or service_of(url)
    # Discord also has an address that takes Slack's form, but not our ban on mentions.
    url = url.replace("/slack?", "?").removesuffix("/slack") if name == "discord" else url
    for text, ended in messages(SERVICES[name], paragraphs):
        call(
            f"The webhook {alerts.webhook}",
            url,
            SERVICES[name].body(text),
            "The alert is sent again by the next tick or sync.",
        )
        yield from ended


def service_of(url: str) -> str:
    host = f".{urlsplit(url).hostname}"
    return next((name for name, each in SERVICES.items() if any(host.endswith(f".{d}") for d in each.domains)), "slack")


def messages(service: Service, paragraphs: Sequence[str]) -> Iterator[tuple[str, list[int]]]:
    """Yields each message's text, and the positions of the paragraphs that end in it."""
    room = service.longest - len(_PREFIX) - len(_REST.format(10**6))
    packed: list[tuple[str, list[int]]] = []
    for position, paragraph in enumerate(paragraphs):
        for piece in _pieces(scrub(paragraph), service, room):
            if packed and len(joined := f"{packed[-1][0]}\n\n{piece}") <= room:
                packed[-1] = joined, packed[-1][1]
            else:
                packed.append((piece, []))
        packed[-1][1].append(position)
    for number, (text, ended) in enumerate(packed, 1):
        rest = len(paragraphs) - 1 - ended[-1] if ended and number >= MOST_MESSAGES else 0
        yield _PREFIX + text + (_REST.format(rest) if rest else ""), ended
        if rest:
            return


def _pieces(text: str, service: Service, room: int) -> list[str]:
    pieces = [""]
    for escaped in map(service.escaped, text):
        if len(pieces[-1]) + len(escaped) > room:
            pieces.append("")
        pieces[-1] += escaped
    return pieces


def call(name: str, url: str, body: dict[str, Any] | None, sequel: str) -> None:
    """Posts the body, or only gets the URL if there is none."""
    from ad_assets import http

    try:
        # Slack redirects a mistyped URL to a page that answers 200.
        with http.Client(name, timeout=10).open(
            "POST" if body else "GET", url, json=body, allow_redirects=False
        ) as reply:
            if not 200 <= reply.status_code < 300:
                raise Problem(f"{name} answers {reply.status_code}. Check its URL.")
    except Problem as problem:
        raise Problem(f"{problem} {sequel}") from None
