"""Files and downloads as pages. Whatever goes wrong with one is a `PageError`."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from w3lib.encoding import html_to_unicode

from ..data.errors import UserError
from ..data.files import read_text
from ..data.records import Page
from .html import Resolver, html_page
from .pdf import pdf_text
from .reserved import safe_page
from .web import PageError, domain

MAX_BYTES = 20 * 1024**2
TOO_LARGE = f"This page is larger than {MAX_BYTES // 1024**2} MB."

HTML, MARKDOWN, TEXT, PDF = "text/html", "text/markdown", "text/plain", "application/pdf"
MEDIA_TYPES = {
    ".html": HTML,
    ".htm": HTML,
    ".xhtml": HTML,
    ".md": MARKDOWN,
    ".markdown": MARKDOWN,
    ".txt": TEXT,
    ".text": TEXT,
    ".rst": TEXT,
    ".pdf": PDF,
}


def media_type(path: Path) -> str | None:
    return MEDIA_TYPES.get(path.suffix.lower())


def read_file(path: Path) -> str:
    """The markup or text of a file whose suffix is one of `MEDIA_TYPES`."""
    kind = media_type(path)
    if kind is None:
        raise PageError("This is not an HTML, Markdown, text or PDF file.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PageError(TOO_LARGE)
        return _decode(path.read_bytes(), kind) if kind in (HTML, PDF) else read_text(path)
    except OSError as error:
        raise PageError(f"This file cannot be read: {error.strerror}.") from error
    except UserError as error:
        raise PageError("This is not a text file.") from error


def downloaded_page(content: bytes, content_type: str, url: str) -> Page:
    kind = content_type.partition(";")[0].strip().lower() or HTML
    kind = HTML if kind == "application/xhtml+xml" else kind
    if kind != PDF and not kind.startswith("text/") and not kind.endswith(("json", "xml")):
        raise PageError(f"The browser cannot show {kind}.")
    return make_page(_decode(content, kind, content_type), kind, url)


def make_page(source: str, kind: str, url: str, resolve: Resolver = lambda href: None) -> Page:
    """A page with no title of its own takes the last part of its URL."""
    try:
        if kind == MARKDOWN:
            page = html_page(_markdown_to_html(source), url, resolve, keep_all=True)
        elif kind == HTML:
            page = html_page(source, url, resolve)
        else:
            page = Page(url=url, title="", text=_unwrap(source))
        page.title = page.title or unquote(Path(urlsplit(url).path).stem) or domain(url)
    except PageError:
        raise
    except Exception as error:  # three parsers read untrusted input, and fail in many ways
        raise PageError("This page cannot be read.") from error
    return safe_page(page)


def _decode(content: bytes, kind: str, content_type: str | None = None) -> str:
    return pdf_text(content) if kind == PDF else html_to_unicode(content_type, content)[1]


def _markdown_to_html(source: str) -> str:
    source = re.sub(r"\A---\n(\w[\w-]*:.*?)\n---\n", "", source, flags=re.DOTALL)  # front matter
    return MarkdownIt().enable(["table", "strikethrough"]).render(source)


def _unwrap(text: str) -> str:
    """Rejoin lines that were wrapped in mid-sentence, since a line break ends a sentence."""
    text = "\n".join(line.rstrip() for line in text.splitlines())
    return re.sub(r"(?<=[^\n]{50})(?<![.!?:])\n(?=[^\W\d])", " ", text).strip("\n")
