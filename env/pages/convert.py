"""Files and downloads as pages. Whatever goes wrong with one is a `PageError`."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from w3lib.encoding import html_to_unicode

from ...data.errors import UserError
from ...data.files import open_bytes, read_text
from ...data.records import Page
from ..reserved import safe_page
from ..web import PageError, domain
from .html.page import Resolver, html_page, link_resolver
from .pdf import pdf_text
from .plain import markdown_page, text_page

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
GZIPPED_HTML = ".html.gz"
_CONTROL = re.compile("[\0-\x07\x0e-\x1a]")  # none that a terminal's output has
_OTHER_NAMES = {"application/xhtml+xml": HTML, "text/x-markdown": MARKDOWN}


def media_type(path: Path) -> str | None:
    is_gzipped_html = path.name.lower().endswith(GZIPPED_HTML)
    return HTML if is_gzipped_html else MEDIA_TYPES.get(path.suffix.lower())


def read_file(path: Path) -> str:
    """The markup or text of a file whose suffix is one of `MEDIA_TYPES`."""
    kind = media_type(path)
    if kind is None:
        raise PageError("This is not an HTML, Markdown, text or PDF file.")
    try:
        if not path.is_file():
            raise PageError("This is a broken link, a device or a pipe, not a file.")
        with open_bytes(path) as file:
            content = file.read(MAX_BYTES + 1)
    except UserError as error:
        raise PageError("This file cannot be unpacked.") from error
    except OSError as error:
        raise PageError(f"This file cannot be read: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise PageError(TOO_LARGE)
    try:
        return _decode(content, kind) if kind in (HTML, PDF) else read_text(path)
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
    if len(_CONTROL.findall(text, 0, 1000)) > 10:  # an image, say, or a packing that is not known
        raise PageError("This is not a text file.")
    return text
