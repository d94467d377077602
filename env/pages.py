"""Files and downloads as pages. Whatever goes wrong with one is a `PageError`."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from w3lib.encoding import html_to_unicode

from ..data.errors import UserError
from ..data.files import read_text
from ..data.records import Page
from .html import Resolver, html_page, link_resolver
from .pdf import pdf_text
from .plain import markdown_page, text_page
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
_OTHER_NAMES = {"application/xhtml+xml": HTML, "text/x-markdown": MARKDOWN}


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
    if len(content) > MAX_BYTES:
        raise PageError(TOO_LARGE)
    kind = content_type.partition(";")[0].strip().lower() or HTML
    kind = PDF if content.startswith(b"%PDF-") else _OTHER_NAMES.get(kind, kind)
    if kind != PDF and not kind.startswith("text/") and not kind.endswith(("json", "xml")):
        raise PageError(f"The browser cannot show {kind}.")
    return make_page(_decode(content, kind, content_type), kind, url)


def make_page(source: str, kind: str, url: str, resolve: Resolver = lambda href: None) -> Page:
    """A page with no title of its own takes the last part of its URL."""
    if len(source) > MAX_BYTES:
        raise PageError(TOO_LARGE)
    try:
        if kind == HTML:
            page = html_page(source, url, resolve)
        elif kind == MARKDOWN:
            page = markdown_page(source, url, link_resolver(url, url, resolve))
        elif kind == PDF:
            page = Page(url=url, title="", text=source)
        else:
            page = text_page(source, url)
        page.title = page.title or unquote(Path(urlsplit(url).path).stem) or domain(url)
    except PageError:
        raise
    except Exception as error:  # three parsers read untrusted input, and fail in many ways
        raise PageError("This page cannot be read.") from error
    return safe_page(page)


def _decode(content: bytes, kind: str, content_type: str | None = None) -> str:
    if kind == PDF:
        return pdf_text(content)
    try:
        text = html_to_unicode(content_type, content)[1]
    except (LookupError, ValueError):  # it names a codec that is not for text, such as `hex`
        text = content.decode(errors="replace")
    if text.count("\0", 0, 1000) > 10:
        raise PageError("This is not a text file.")
    return text
