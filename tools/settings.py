"""What the built-in tools and plugins are made with."""

import datetime
from pathlib import Path

from pydantic import Field

from ..data.records import Settings
from ..env.live.settings import FetchSettings


class ToolSettings(Settings):
    corpus: Path | None = None  # anything that `open_web` opens
    date: datetime.date | None = None  # by default, the day of each call
    results: int = Field(default=1, ge=1, le=50)  # that a search returns
    snippet_chars: int = Field(default=300, ge=20)
    qa_model: str = "distilbert/distilbert-base-cased-distilled-squad"
    qa_passages: int = Field(default=3, ge=1, le=50)
    mt_model: str = "google/flan-t5-base"
    mt_source: str | None = None  # for a model that must be told, such as NLLB's deu_Latn
    embedding_model: str | None = None  # by default the corpus's own, or else MiniLM
    python_seconds: float = Field(default=5, gt=0, le=3600)
    python_megabytes: int = Field(default=128, ge=1, le=1 << 20)
    plugins: FetchSettings = FetchSettings()  # the address rules, the proxy and the time limit
