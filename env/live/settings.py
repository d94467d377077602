"""How a live web searches and fetches. Keys are no settings: they come from the environment."""

import os
from functools import cache
from importlib import metadata
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from ...data.records import Settings

ROBOT_NAME = "webgpt"


class FetchSettings(Settings):
    contact: str = ""  # of whoever runs this, for the User-Agent; by default $WEBGPT_CONTACT
    allow_private: tuple[str, ...] = ()  # hosts, host:port pairs, networks, or *
    pages_per_second: float = Field(default=1, gt=0)  # for each host
    timeout_seconds: float = Field(default=20, gt=0, le=3600)  # a whole page, or a search request
    proxy: bool = False  # use HTTP_PROXY and HTTPS_PROXY

    @property
    def operator(self) -> str:
        contact = self.contact or os.environ.get("WEBGPT_CONTACT", "")
        return " ".join(contact.split()).encode("ascii", "backslashreplace").decode()

    @property
    def user_agent(self) -> str:
        about = "; ".join(filter(None, ["a text browser for language models", self.operator]))
        return f"{ROBOT_NAME}/{_version()} ({about})"


class LiveSettings(FetchSettings):
    search: str
    url: str  # the service's base
    searches_per_second: float = Field(default=1, gt=0)
    search_pages: int = Field(default=1, ge=1, le=10)  # requests for one search, at most
    budget: int | None = Field(default=None, ge=0)  # answered search requests, in all
    outage_seconds: float = Field(default=240, ge=0)  # of trying again, before the work stops
    max_failures: int = Field(default=10, ge=1)  # unreachable pages in a row that are an outage
    offline: bool = False  # replay the record; $WEBGPT_OFFLINE=1 does the same

    @field_validator("url")
    @classmethod
    def _is_a_base(cls, url: str) -> str:
        parts = urlsplit(url)
        is_plain = "@" not in parts.netloc and not parts.query and not parts.fragment
        if parts.scheme not in ("http", "https") or not parts.hostname or not is_plain:
            raise ValueError("must be like https://host/path, with no password or query")
        return url.rstrip("/")

    @property
    def is_offline(self) -> bool:
        return self.offline or os.environ.get("WEBGPT_OFFLINE", "").lower() in ("1", "true", "yes")


@cache
def _version() -> str:
    return metadata.version("webgpt")
