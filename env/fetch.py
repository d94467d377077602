"""One bounded GET, for `webgpt page`."""

import time

import requests
import urllib3

from ..data.records import Page
from .pages import MAX_BYTES, TOO_LARGE, downloaded_page
from .web import PageError

MAX_SECONDS = 20.0
USER_AGENT = "webgpt (a text browser for research)"


def download_page(url: str) -> Page:
    deadline = time.monotonic() + MAX_SECONDS
    content = bytearray()
    try:
        headers = {"User-Agent": USER_AGENT}
        with requests.get(url, headers=headers, timeout=MAX_SECONDS, stream=True) as reply:
            if not reply.ok:
                raise PageError(f"The site answered {reply.status_code} {reply.reason}.")
            # read1 returns whatever has come, so a dripping reply cannot outlast the deadline.
            while chunk := reply.raw.read1(65536, decode_content=True):
                content += chunk
                if len(content) > MAX_BYTES:
                    raise PageError(TOO_LARGE)
                if time.monotonic() > deadline:
                    raise requests.Timeout
    except (requests.Timeout, urllib3.exceptions.TimeoutError) as error:
        raise PageError(f"The site took more than {MAX_SECONDS:g} seconds.") from error
    except requests.TooManyRedirects as error:
        raise PageError("The site redirects without end.") from error
    except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
        raise PageError("The site could not be reached.") from error
    return downloaded_page(bytes(content), reply.headers.get("Content-Type", ""), reply.url)
