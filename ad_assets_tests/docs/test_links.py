import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from ad_assets_tests.docs.pages import DOCS, ROOT, tokens


def links(page):
    for token in (each for block in tokens(page) for each in (block, *(block.children or ()))):
        if token.type in ("link_open", "image"):
            yield token.attrs.get("href", token.attrs.get("src"))
        elif token.type in ("html_block", "html_inline"):
            yield from re.findall(r'(?:href|src)="([^"]*)"', token.content)


def anchors(page):
    """As GitHub makes them from headings."""
    seen = Counter()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children if part.type in ("text", "code_inline"))
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def broken_links(page):
    def resolves(address):
        target = page.parent / unquote(address.path) if address.path else page
        if address.fragment and target.suffix == ".md" and target.exists():
            return unquote(address.fragment) in anchors(target)
        return target.exists()

    addresses = map(urlsplit, links(page))
    return [each.geturl() for each in addresses if not (each.scheme or each.netloc or resolves(each))]


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))], ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_missing_files_and_anchors_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `[a.b]` key\n## Twice\n## Twice\n```sh\n# comment\n[code](no.md)\n```\n"
        "[a](#the-ab-key) [b](page.md#twice-1) [c](https://example.com/no.md)\n"
        '[d](#comment) [e](gone.md) ![f](gone.png) <img src="lost.png">\n'
    )

    assert broken_links(page) == ["#comment", "gone.md", "gone.png", "lost.png"]
