"""The pages and redirects of a web crawl: WARC, WET or ARC, gzipped or not."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from ...data.records import Page
from ..pages.convert import MAX_BYTES, PDF, TOO_LARGE, downloaded_page
from ..web import domain
from .found import Found, Job, Redirect, Skipped
from .workers import BATCH_BYTES

DIGEST = "digest:///"  # a revisit may name its page only by its content
CUT_OFF = "The archive is cut off or damaged; the records before that were read."
_NAME = re.compile(r"\.(warc|wet|arc)(\.gz)?$", re.IGNORECASE)
_PAGE_TYPES = ("", "text/html", "application/xhtml+xml", "text/plain", "text/markdown", PDF)


def is_warc(path: Path) -> bool:
    return bool(_NAME.search(path.name))


def read_warc(path: Path) -> Iterator[Found]:
    from warcio.archiveiterator import ArchiveIterator
    from warcio.exceptions import ArchiveLoadFailed

    end = 0  # of the last whole record
    with path.open("rb") as file:
        stream = _UpToDamage(file)
        records = ArchiveIterator(stream, arc2warc=True)
        # The second is what warcio raises for some headers that are cut short.
        with suppress(ArchiveLoadFailed, AttributeError):
            for record in records:
                found = list(_read_record(record, path))
                records.read_to_end()
                if record.length is None or getattr(record.raw_stream, "limit", 0) > 0:
                    break
                if record.length == 0 and record.rec_type == "response":
                    continue  # as a header reads that is cut at its length
                end = records.offset
                yield from found
    if stream.damaged or not end or end < stream.tell():
        yield Skipped(str(path), CUT_OFF if end else "This is not a whole WARC or ARC file.")


class _UpToDamage:
    """A file's unpacked bytes. warcio alone refuses a file that was gzipped in one piece."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        self.damaged, self._position = False, 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        try:
            content = b"" if self.damaged else self._file.read1(size)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            self.damaged, content = True, b""
        self._position += len(content)
        return content


def _read_record(record: Any, path: Path) -> Iterator[Found]:
    header, http = record.rec_headers.get_header, record.http_headers
    url = header("WARC-Target-URI", "")
    is_capture = record.rec_type in ("response", "resource", "conversion", "revisit")
    if not (is_capture and url.startswith(("http://", "https://")) and domain(url)):
        return
    where, digest = f"{path}, {url}", header("WARC-Payload-Digest")
    status = http.get_statuscode() if http else "200"
    content_type = (http.get_header("Content-Type") if http else record.content_type) or ""
    kind = content_type.partition(";")[0].strip().lower()
    packing = http.get_header("Content-Encoding", "").lower() if http else ""
    if http and (transfer := http.get_header("Transfer-Encoding")):
        http.replace_header("Transfer-Encoding", transfer.lower())  # warcio knows one spelling

    if status.startswith("3") and (location := http.get_header("Location")):
        with suppress(ValueError):
            yield Redirect(url, urljoin(url, location))
    elif record.rec_type == "revisit":
        yield Redirect(url, header("WARC-Refers-To-Target-URI") or f"{DIGEST}{digest}")
    elif status not in ("200", "203"):
        yield Skipped(where, f"The site answered {status}.")
    elif kind not in _PAGE_TYPES:
        yield Skipped(where, f"This is {kind}, not a page.")
    elif not _can_unpack(packing):
        hint = "; pip install brotli" if packing == "br" else ""
        yield Skipped(where, f"This page is compressed with {packing}{hint}.")
    elif len(content := record.content_stream().read(MAX_BYTES + 1)) > MAX_BYTES:
        yield Skipped(where, TOO_LARGE)
    else:
        make = _extracted_page if record.rec_type == "conversion" else downloaded_page
        size = BATCH_BYTES if kind == PDF else len(content)  # a PDF is slow whatever its size
        yield Job(where, partial(make, content, content_type, url), size)
        if digest:
            yield Redirect(f"{DIGEST}{digest}", url)


def _can_unpack(packing: str) -> bool:
    from warcio.bufferedreaders import BufferedReader

    return packing not in ("br", "zstd") or packing in BufferedReader.get_supported_decompressors()


def _extracted_page(content: bytes, content_type: str, url: str) -> Page:
    """A WET record: a title, and then a line for each block of text."""
    text = content.decode(errors="replace").strip()
    return Page(url=url, title=text.partition("\n")[0][:200], text=text)
