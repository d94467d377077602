"""HTML to a page: readability finds the article, and html2text writes it out.

The tree is simplified first, so that the text holds what a person would copy from the page and
no Markdown.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from urllib.parse import urldefrag, urljoin, urlsplit

import html2text
import lxml.html
import readability
from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]
from lxml.html import HtmlElement
from readability.readability import Unparseable

from ..data.records import Link, Page
from .reserved import one_line, swap_reserved
from .web import PageError, domain

SHORT_TEXT = 400  # characters; too few to be an article, or to be worth cutting from a page
MAX_COLSPAN = 50

_INVISIBLE = """script style template noscript iframe object svg select textarea button annotation
    annotation-xml title""".split()  # noqa: SIM905
_INLINE = "b strong i em u code tt kbd abbr span font".split()  # noqa: SIM905
_BLOCKS = "p div li dt dd br tr h1 h2 h3 h4 h5 h6 blockquote pre".split()  # noqa: SIM905
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_SURROUNDINGS = """.//nav | .//aside | .//footer | .//*[@role='navigation']
    | .//header[not(ancestor::article or ancestor::main)][.//a]"""
# While html2text runs, a link is `【number†words】`. The page's own text cannot hold these marks.
_MARKED_LINK = re.compile(r"【(\d+)†([^【】]*)】")

Resolver = Callable[[str], str | None]


def html_page(
    html: str, url: str, resolve: Resolver = lambda href: None, keep_all: bool = False
) -> Page:
    """`resolve` may give a link's address; otherwise it is taken relative to `url`."""
    tree = _parse(html)
    title = one_line(tree.findtext("head/title") or tree.xpath("string(//h1)"))
    base = _join(url, tree.xpath("string(//base/@href)")) or url
    body = _simplify(tree)
    content = body if keep_all else _main_content(body)
    targets = _mark_links(content, url, lambda href: resolve(href) or _join(base, href))
    text, links = _unmark_links(_to_text(content), targets)
    return Page(url=url, title=title, text=text, links=links)


def canonical_url(html: str) -> str | None:
    if "canonical" not in html:  # spares most files a parse
        return None
    href = _parse(html).xpath("string(//link[@rel='canonical']/@href)").strip()
    return href if href.startswith(("http://", "https://")) and domain(href) else None


def _parse(html: str) -> HtmlElement:
    # XHTML may close these in place, where HTML would read the rest of the page as their content.
    html = re.sub(r"<(script|style|title|textarea|iframe)\b[^<>]*/>", "", html, flags=re.I)
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    try:
        tree = lxml.html.document_fromstring(html.encode(errors="replace"), parser)
    except etree.ParserError:  # nothing but whitespace
        return lxml.html.document_fromstring("<html><body></body></html>")
    if any("depth" in problem.message for problem in parser.error_log):
        raise PageError("This page is nested too deeply to read.")  # lxml drops the rest of it
    for element in tree.iter():  # only now have entities become characters
        element.text = element.text and _clean(element.text)
        element.tail = element.tail and _clean(element.tail)
    return tree


def _clean(text: str) -> str:
    return re.sub("[\xad\u200b\ufeff\ufffe\uffff]", "", swap_reserved(text)).replace("\xa0", " ")


def _simplify(tree: HtmlElement) -> HtmlElement:
    """The visible body, with images, superscripts and tables as plain text."""
    body = tree.find("body")
    if body is None:
        return lxml.html.Element("body")
    for element in body.xpath(".//*[@hidden or @style]"):
        if element.get("hidden") is not None or _HIDING_STYLE.search(element.get("style", "")):
            element.drop_tree()
    etree.strip_elements(body, *_INVISIBLE, with_tail=False)
    for image in list(body.iter("img")):
        alt = one_line(_clean(image.get("alt", "")))
        image.tag, image.text = "span", f"[Image: {alt}]" if alt else "[Image]"
    for element in body.iter("sup", "sub"):
        element.text = ("^" if element.tag == "sup" else "_") + (element.text or "")
    for table in reversed(list(body.iter("table"))):
        _flatten_table(table)
    for form in body.iter("form"):  # readability drops forms, and some sites are one big form
        if _length(form) > _length(body) / 2:
            form.tag = "div"
    return body


def _flatten_table(table: HtmlElement) -> None:
    """Data becomes one line a row, `a | b | c`. A table that only lays out a page is dissolved."""
    rows = list(table.iter("tr"))
    cells = list(table.iter("td", "th"))
    is_layout = table.find(".//th") is None and any(_length(cell) > SHORT_TEXT for cell in cells)
    table.tag = "div"
    for part in list(table.iter("caption", "thead", "tbody", "tfoot")):
        part.tag = "p" if part.tag == "caption" else "div"
    if is_layout or not rows:
        for element in rows + cells:
            element.tag = "div"
        return
    lines = lxml.html.Element("p")
    table.append(lines)
    for row in rows:
        for block in list(row.iterdescendants(*_BLOCKS)):
            if block.tag == "li" and block.getnext() is not None:
                block.tail = ";"
            block.tag = "span"
            block.text, block.tail = f" {block.text or ''}", f"{block.tail or ''} "
        row_cells = row.xpath("td | th")
        for cell in row_cells:
            width = re.match(r"[0-9]{1,3}", cell.get("colspan", ""))
            bars = min(int(width[0]), MAX_COLSPAN) if width else 1
            cell.tag, cell.tail = "span", " | " * bars if cell is not row_cells[-1] else ""
        row.tag = "span"
        lines.extend([row, lxml.html.Element("br")])
    etree.strip_tags(table, "ul", "ol", "dl")


def _main_content(body: HtmlElement) -> HtmlElement:
    """The article if the page has one and much else; otherwise all of the page."""
    trimmed = deepcopy(body)
    for element in trimmed.xpath(_SURROUNDINGS):
        element.drop_tree()
    whole = trimmed if _length(trimmed) >= SHORT_TEXT else body
    if _length(trimmed) < 2 * SHORT_TEXT:
        return whole
    page = lxml.html.Element("html")
    page.append(deepcopy(body))
    try:
        summary = readability.Document(page).summary(html_partial=True)
    except Unparseable:
        return whole
    article = lxml.html.document_fromstring(f"<body>{summary}</body>").body
    length = _length(article)
    link_text = sum(_length(link) for link in trimmed.iter("a"))
    is_nearly_all = _length(trimmed) - length < SHORT_TEXT
    is_made_of_links = length < SHORT_TEXT and link_text > 4 * length
    return whole if length < SHORT_TEXT / 2 or is_nearly_all or is_made_of_links else article


def _length(element: HtmlElement) -> int:
    return len(" ".join(element.text_content().split()))


def _mark_links(content: HtmlElement, url: str, resolve: Resolver) -> list[str]:
    """Put marks around each link to another web page, and list where those links lead."""
    targets: list[str] = []
    for anchor in content.xpath(".//a[@href][not(ancestor::a)]"):
        href = anchor.get("href").strip()
        target = resolve(href)
        if target and not href.startswith("#") and urldefrag(target).url != url:
            anchor.text = f"【{len(targets)}†{anchor.text or ''}"
            anchor.tail = f"】{anchor.tail or ''}"
            targets.append(target)
    return targets


def _join(base: str, href: str) -> str | None:
    with suppress(ValueError):
        url = urljoin(base, href.strip())
        if urlsplit(url).scheme in ("http", "https"):
            return url
    return None


class _PlainText(html2text.HTML2Text):
    def handle_data(self, data: str, entity_char: bool = False) -> None:
        super().handle_data(data, entity_char=True)  # which skips the Markdown escapes


def _to_text(content: HtmlElement) -> str:
    for element in content.iter("h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "hr", "figure"):
        element.tag = "div"
    etree.strip_tags(content, "a", *_INLINE)
    converter = _PlainText(bodywidth=0)  # a fresh one: it keeps state, even after a failure
    converter.unicode_snob = True
    converter.ul_item_mark = "-"
    text = converter.handle(str(lxml.html.tostring(content, encoding="unicode", with_tail=False)))
    # A link's spaces go outside its marks, and a link around several blocks becomes one line.
    text = _MARKED_LINK.sub(_tighten, text)
    text = re.sub(r"(?<=\S) {2,}", " ", text)
    text = "\n".join(line.rstrip() for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", text).strip("\n")


def _tighten(link: re.Match[str]) -> str:
    number, words = link.groups()
    if not words.strip():
        return words
    before, after = words[: -len(words.lstrip())], words[len(words.rstrip()) :]
    return f"{before}【{number}†{' '.join(words.split())}】{after}"


def _unmark_links(marked: str, targets: list[str]) -> tuple[str, list[Link]]:
    text, *rest = _MARKED_LINK.split(marked)
    parts, length, links = [text], len(text), []
    for number, words, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        links.append(Link(url=targets[int(number)], start=length, end=length + len(words)))
        parts += words, after
        length += len(words) + len(after)
    return swap_reserved("".join(parts)), links
