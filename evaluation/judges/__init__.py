"""The judges by name."""

from ...data.download import cache_folder
from ...data.errors import UserError
from ...policy.remote.client import is_remote
from .cache import CachedJudge
from .checks import Judge
from .entailment import EntailmentJudge
from .overlap import OverlapJudge
from .remote import RemoteJudge

DEFAULT_JUDGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
OVERLAP = "overlap"
OVERLAP_MODEL = "cross-encoder/nli-deberta-v3-small"
CACHE_FILE = "judgements-v1.sqlite"


def load_judge(
    name: str = DEFAULT_JUDGE, base_url: str | None = None, *, strict: bool = False
) -> Judge:
    """An entailment or grounding model's name or folder, `overlap[:MODEL]`, or `openai:NAME`.

    Weights load only when needed. With `strict`, an entailment model must be surer.
    """
    judge = RemoteJudge(name, base_url) if is_remote(name) else local_judge(name, strict)
    return CachedJudge(judge, judge.identity, cache_folder() / CACHE_FILE)


def local_judge(name: str, strict: bool = False) -> EntailmentJudge | OverlapJudge:
    # Stored recipes name the overlap judge by its model, and their figures must not move.
    if name in (OVERLAP, OVERLAP_MODEL):
        return OverlapJudge(name, OVERLAP_MODEL)
    if name.startswith(f"{OVERLAP}:"):
        if not (model := name.removeprefix(f"{OVERLAP}:")):
            raise UserError(f"the judge {name} lacks its model; give {OVERLAP} or {OVERLAP}:MODEL")
        return OverlapJudge(name, model)
    return EntailmentJudge(name, strict)
