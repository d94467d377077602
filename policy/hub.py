"""Reading from the Hugging Face hub: a model's card, and whole runs or checkpoints.

The hub's library is imported late, as it reads its settings from the environment at import.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..data.errors import UserError

PREFIX = "hf:"
# Code and pickles would run here. `web.json` would make a corpus a live web, and so could send a
# user's search key to a stranger's server.
NEVER_FETCHED = ["*.py", "*.bin", "*.pt", "*.pth", "*.pkl", "web.json", "*/web.json"]


def is_on_hub(name: str | Path) -> bool:
    return str(name).startswith(PREFIX)


def repository(name: str | Path) -> tuple[str, str | None]:
    """`hf:USER/NAME@REVISION` as the repository and the revision, if it has one."""
    repo, _, revision = str(name).removeprefix(PREFIX).lstrip("/").partition("@")
    return repo, revision or None


def fetched(name: str | Path) -> Path:
    """A folder as it is, and `hf:USER/NAME` as its copy in the hub's cache."""
    if not is_on_hub(name):
        return Path(name)
    from huggingface_hub import snapshot_download

    repo, revision = repository(name)
    with hub_errors(f"cannot fetch {name}"):
        return Path(snapshot_download(repo, revision=revision, ignore_patterns=NEVER_FETCHED))


def hub_file(repo: str, name: str) -> Path | None:
    """None if the model has no such file, or cannot be reached: loading it will say why."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repo, name)
        if cached and not isinstance(cached, str):  # it is known to be missing
            return None
        return Path(hf_hub_download(repo, name))
    except Exception:  # each version of the library has its own HTTP client, and its own errors
        return None


@contextmanager
def hub_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # as above
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        status = getattr(getattr(error, "response", None), "status_code", None)
        hint = "; check the name, and sign in with `hf auth login`" * (status in (401, 403, 404))
        raise UserError(f"{doing}{hint} ({cause})") from error
