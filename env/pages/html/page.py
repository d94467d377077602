"""HTML to a page: the steps, in order."""

import re
from contextlib import suppress
from urllib.parse import urljoin, urlsplit

import lxml.html
from lxml.html import HtmlElement

from ....data.records import Page
from ...reserved import one_line
from ...web import domain
from .article import main_content
from .claims import read_claims
from .hidden import drop_hidden
from .inline import describe_images, write_formulas, write_scripts
from .tables import flatten_tables
from .text import Resolver, text_and_links
from .tree import clean, clean_tree, parse
from .wiki import wiki_content

_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE)


def html_page(html: str, url: str, resolve: Resolver = lambda href: None) -> Page:
    """`resolve` may give a link's address; otherwise it is taken relative to `url`."""
    tree = parse(html)
    title = one_line(clean(tree.xpath("string(//title[not(ancestor::svg)])")))
    base = _join(url, tree.xpath("string(//base/@href)")) or url
    claims = read_claims(tree, url)
    body = tree.find("body")
    if body is None:
        body = _frames_as_links(tree)
    _refresh_as_link(tree, body)

    write_formulas(body)
    drop_hidden(tree, body)
    clean_tree(body)
    write_scripts(body)
    title = title or one_line(body.xpath("string(.//h1)"))
    content = wiki_content(body)
    if content is None:
        describe_images(body)
    flatten_tables(body)
    if content is None:
        content = main_content(body, url, title, claims)
    text, links = text_and_links(content, link_resolver(url, base, resolve))
    return Page(url=url, title=title, text=text, links=links)


def canonical_url(html: str) -> str | None:
    if "canonical" not in html:  # spares most files a parse
        return None
    href = parse(html).xpath("string(//link[@rel='canonical']/@href)").strip()
    return href if href.startswith(("http://", "https://")) and domain(href) else None


def link_resolver(url: str, base: str, resolve: Resolver) -> Resolver:
    """Gives where a link on the page at `url` leads, if that is another web page."""

    def target(href: str) -> str | None:
        address = None if href.startswith("#") else resolve(href) or _join(base, href)
        return address if address and address.partition("#")[0] != url else None

    return target


def _join(base: str, href: str) -> str | None:
    with suppress(ValueError):
        url = urljoin(base, href.strip())
        if urlsplit(url).scheme in ("http", "https"):
            return url
    return None


def _refresh_as_link(tree: HtmlElement, body: HtmlElement) -> None:
    """A page that only sends the reader on would otherwise be a dead end."""
    for meta in tree.xpath("//meta[@http-equiv][not(ancestor::noscript)]"):
        found = _REFRESH.match(meta.get("content", ""))
        if found and meta.get("http-equiv").lower() == "refresh" and body.find(".//a") is None:
            link = lxml.html.Element("a", href=clean(found[1]))
            link.text = f"[Redirect: {clean(found[1])}]"
            body.extend([lxml.html.Element("br"), link])
            return


def _frames_as_links(tree: HtmlElement) -> HtmlElement:
    """A body for a page that has none."""
    body = lxml.html.Element("body")
    for frame in list(tree.iter("frame")):
        frame.tag, frame.tail = "a", None
        frame.set("href", clean(frame.get("src", "")))
        frame.text = (
            f"[Frame: {clean(frame.get('title') or frame.get('name') or frame.get('href'))}]"
        )
        body.extend([frame, lxml.html.Element("br")])
    return body
