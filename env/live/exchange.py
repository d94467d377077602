"""One request and its reply, within limits of time, size and address.

It uses an adapter of requests and no session, so nothing follows a redirect, keeps a cookie or
reads `.netrc`.
"""

import gzip
import os
import socket
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.util import parse_url

from ..pages.convert import TOO_LARGE
from ..web import PageError
from .addresses import resolve
from .background import in_background

CHUNK_BYTES = 1 << 16
MAX_ERROR_BYTES = 1 << 16
NOT_A_WEB_ADDRESS = "This is not a web address."


class PassingError(PageError):
    """A failure that says nothing lasting about the page. The site may have named a `wait`."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class TooSlow(PassingError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"The site took more than {seconds:g} seconds.")


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    content: bytes

    @property
    def is_busy(self) -> bool:
        """Whether the same request may do better later."""
        return self.status in (408, 425, 429) or self.status >= 500

    @property
    def retry_after(self) -> float:
        """In seconds; 0 if the reply names no time."""
        value = self.headers.get("Retry-After", "").strip()
        try:
            if value.isdecimal():
                return float(value)
            return max(0, parsedate_to_datetime(value).timestamp() - time.time())
        except (ValueError, OverflowError):
            return 0


def prepare(request: requests.Request) -> requests.PreparedRequest:
    """Its `url` is spelt as it will be sent, so judge that one and not the original."""
    try:
        prepared = request.prepare()
    except ValueError:
        raise PageError(NOT_A_WEB_ADDRESS) from None
    if not (prepared.url or "").startswith(("http://", "https://")):
        raise PageError(NOT_A_WEB_ADDRESS)
    prepared.headers["Accept-Encoding"] = "gzip, deflate"
    return prepared


def exchange(
    request: requests.PreparedRequest,
    *,
    seconds: float,
    max_bytes: int,
    allow_private: Sequence[str],
    proxy: bool,
    cut: bool = False,
) -> Reply:
    """A longer body than `max_bytes`, once unpacked, is an error, or with `cut` is cut there."""
    line = _Line(seconds, allow_private)
    # A socket's timeout starts again with each byte, and name lookup has none. This wait ends.
    reply = in_background(lambda: line.talk(request, proxy, max_bytes, cut))
    try:
        return reply.result(seconds)
    # Their own messages can quote a header, which may be a key.
    except (TimeoutError, requests.Timeout, urllib3.exceptions.ReadTimeoutError):
        raise TooSlow(seconds) from None
    except requests.exceptions.SSLError:
        raise PassingError("No secure connection to the site could be made.") from None
    except EOFError:
        raise PassingError("The site's reply was cut off.") from None
    except (urllib3.exceptions.DecodeError, gzip.BadGzipFile, zlib.error):
        raise PageError("The site's reply cannot be unpacked.") from None
    except ValueError:
        raise PageError(NOT_A_WEB_ADDRESS) from None
    except (OSError, urllib3.exceptions.HTTPError):
        raise PassingError("The site could not be reached.") from None
    finally:
        line.hang_up()


class _Line(HTTPAdapter):
    """Connects only to addresses that it has checked, and can be cut from another thread."""

    def __init__(self, seconds: float, allow_private: Sequence[str]) -> None:
        super().__init__()
        self._seconds, self._allow_private = seconds, allow_private
        self._socket: socket.socket | None = None
        self._is_over = False

    def talk(
        self, request: requests.PreparedRequest, proxy: bool, max_bytes: int, cut: bool
    ) -> Reply:
        proxies = requests.utils.get_environ_proxies(request.url or "") if proxy else {}
        verify = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or True
        with closing(self), self.send(request, True, self._seconds, verify, None, proxies) as reply:
            if reply.is_redirect:
                content = b""
            elif reply.status_code >= 300:
                content = _read(reply, MAX_ERROR_BYTES, cut=True)
            else:
                content = _read(reply, max_bytes, cut)
            return Reply(reply.status_code, reply.headers, content)

    def hang_up(self) -> None:
        self._is_over = True
        if self._socket:
            with suppress(OSError), self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)

    def get_connection_with_tls_context(
        self, request: requests.PreparedRequest, verify: Any, proxies: Any = None, cert: Any = None
    ) -> Any:
        pool: Any = super().get_connection_with_tls_context(request, verify, proxies, cert)
        url, line = request.url or "", self
        is_proxied = bool(requests.utils.select_proxy(url, proxies))
        if is_proxied:  # the proxy makes the connection, so this is all that can be checked here
            target = parse_url(url)
            port = target.port or (443 if target.scheme == "https" else 80)
            with suppress(socket.gaierror):  # behind a proxy, names often resolve only there
                resolve((target.host or "").strip("[]"), port, self._allow_private)

        class Connection(pool.ConnectionCls):
            def _new_conn(self) -> socket.socket:
                made = super()._new_conn() if is_proxied else line._connect(self.host, self.port)
                line._socket = made.dup()  # TLS takes the original over
                if line._is_over:
                    line.hang_up()
                return made

        pool.ConnectionCls = Connection
        return pool

    def _connect(self, host: str, port: int) -> socket.socket:
        addresses = resolve(host, port, self._allow_private)
        for address in addresses:
            with suppress(OSError):
                # One address that is silent, as IPv6 often is, must leave time for the next.
                made = socket.create_connection((address, port), self._seconds / len(addresses))
                made.settimeout(self._seconds)
                return made
        raise ConnectionError


def _read(reply: requests.Response, max_bytes: int, cut: bool) -> bytes:
    if not cut and (reply.raw.length_remaining or 0) > max_bytes:
        raise PageError(TOO_LARGE)
    content = bytearray()
    for chunk in _unpacked(reply):
        content += chunk
        if len(content) > max_bytes:
            if not cut:
                raise PageError(TOO_LARGE)
            break
    return bytes(content[:max_bytes])


def _unpacked(reply: requests.Response) -> Iterator[bytes]:
    """Neither reader unpacks more than it is asked for, so a bomb never goes off."""
    if reply.headers.get("Content-Encoding", "").strip().lower() not in ("gzip", "x-gzip"):
        yield from iter(lambda: reply.raw.read(CHUNK_BYTES, decode_content=True), b"")
        return
    # urllib3 takes a gzip stream that stops halfway for a whole one.
    with gzip.GzipFile(fileobj=reply.raw) as file:
        yield file.read1(CHUNK_BYTES)
        with suppress(gzip.BadGzipFile):  # some servers put stray bytes after the end
            yield from iter(lambda: file.read1(CHUNK_BYTES), b"")
