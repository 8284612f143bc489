"""Sends text to a Slack-compatible webhook, in as many messages as it takes."""

import html
from collections.abc import Iterator, Sequence

from ad_assets.credentials import scrub
from ad_assets.errors import Problem
from ad_assets.project import Project

LONGEST_MESSAGE = 3000
MOST_MESSAGES = 5
"""No more are sent at a time. Slack takes short bursts only, and so do people."""
_PREFIX, _REST = "ad_assets: ", "\n\n{} more will follow."
_ROOM = LONGEST_MESSAGE - len(_PREFIX) - len(_REST.format(10**6))


def send(project: Project, paragraphs: Sequence[str]) -> Iterator[int]:
    """Yields the position of each paragraph once all of it has arrived. Any others are for the next time."""
    messages: list[tuple[str, list[int]]] = []
    for position, paragraph in enumerate(paragraphs):
        for piece in _pieces(scrub(paragraph)):
            if messages and len(joined := f"{messages[-1][0]}\n\n{piece}") <= _ROOM:
                messages[-1] = joined, messages[-1][1]
            else:
                messages.append((piece, []))
        messages[-1][1].append(position)
    for number, (text, ended) in enumerate(messages, 1):
        rest = len(paragraphs) - 1 - ended[-1] if ended and number >= MOST_MESSAGES else 0
        _post(project, _PREFIX + text + (_REST.format(rest) if rest else ""))
        yield from ended
        if rest:
            return


def _pieces(text: str) -> list[str]:
    """Escapes the text and cuts it into messages. Slack reads <, > and & as links and mentions."""
    pieces = [""]
    for escaped in (html.escape(character, quote=False) for character in text):
        if len(pieces[-1]) + len(escaped) > _ROOM:
            pieces.append("")
        pieces[-1] += escaped
    return pieces


def _post(project: Project, text: str) -> None:
    from ad_assets import http

    reference = project.settings.webhook
    assert reference
    url = project.context.credentials.text(reference)
    name = f"The webhook {reference}"
    try:
        # Slack redirects a mistyped URL to a page that answers 200.
        with http.Client(name, timeout=10).open("POST", url, json={"text": text}, allow_redirects=False) as response:
            if not 200 <= response.status_code < 300:
                raise Problem(f"{name} answers {response.status_code}. Check its URL.")
    except Problem as problem:
        raise Problem(f"{problem} The alert is sent again by the next tick or sync.") from None
