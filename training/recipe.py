"""A recipe: the data, the models and every setting of a run."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ..data.download import download
from ..data.errors import UserError
from ..data.files import read_text
from ..data.records import BrowserSettings, Settings
from ..data.settings import merge_tables, parse_settings, with_overrides
from ..data.squad import is_squad
from ..data.starter_set import STARTER_PAGES, STARTER_QUESTIONS
from ..policy.settings import HardwareSettings, SamplerSettings
from ..reward.train import RewardSettings
from .bc import BCSettings
from .comparisons import ComparisonSettings
from .demonstrations import read_demonstrations
from .ppo import PPOSettings

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.toml"))}
SHIPPED = {"starter:pages": STARTER_PAGES, "starter:questions": STARTER_QUESTIONS}
SOURCES = ("corpus", "questions", "demonstrations", "comparisons")


class DataSettings(Settings):
    """Each source is a path or a URL."""

    corpus: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()
    demonstrations: tuple[str, ...] = ()  # cloned along with the derived ones
    comparisons: tuple[str, ...] = ()  # trained on along with the sampled ones
    derive: int = Field(default=1000, ge=0)  # demonstrations, at most


class EvaluationSettings(Settings):
    split: Literal["test", "validation"] = "test"  # tune on validation
    questions: int = Field(default=200, ge=1)
    n: int = Field(default=8, ge=1)


class Recipe(Settings):
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    reward_model: str | None = None  # the backbone; None is the cloned policy, as in the paper
    seed: int = Field(default=0, ge=0, lt=2**32)
    data: DataSettings = DataSettings()
    browser: BrowserSettings = BrowserSettings()
    sampler: SamplerSettings = SamplerSettings()
    bc: BCSettings = BCSettings()
    comparisons: ComparisonSettings = ComparisonSettings()
    reward: RewardSettings = RewardSettings()
    ppo: PPOSettings = PPOSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    hardware: HardwareSettings = HardwareSettings()


def load_recipe(
    name: str | Path = "starter", overrides: Sequence[str] = (), data: Path | None = None
) -> Recipe:
    """A built-in recipe or a TOML file, with local `data` and `name=value` overrides on top."""
    path = BUILT_IN.get(str(name), Path(name))
    values = _read_toml(path)
    base = values.pop("base", None)
    if base is not None and base not in list(BUILT_IN):
        raise UserError(f"{path}: base must be one of {', '.join(BUILT_IN)}")
    given = merge_tables(values, _local_data(data)) if data else values
    inherited = _read_toml(BUILT_IN[base]) if base else {}
    recipe = with_overrides(
        parse_settings(Recipe, merge_tables(inherited, given), str(path)), overrides
    )
    if not recipe.data.demonstrations:
        return recipe

    # Given demonstrations bring their browser along. Only the user's own settings outrank it.
    view = read_demonstrations(resolve(recipe.data.demonstrations))[0].settings
    own = {} if str(name) in BUILT_IN else values.get("browser", {})
    return with_overrides(
        recipe.model_copy(update={"browser": view.model_copy(update=own)}), overrides
    )


def resolve(sources: Sequence[str]) -> list[Path]:
    paths = [
        download(each) if _is_url(each) else SHIPPED.get(each, Path(each).expanduser())
        for each in sources
    ]
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: no such file or folder")
    return paths


def _is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def _read_toml(path: Path) -> dict[str, Any]:
    """Paths under [data] start from the file's own folder."""
    if not path.exists():
        raise UserError(f"no recipe {path}; give {', '.join(BUILT_IN)} or a TOML file")
    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path}: {error}") from error
    data = values.get("data")
    for name in SOURCES:
        if isinstance(data, dict) and name in data:
            sources = map(str, data[name] if isinstance(data[name], list) else [data[name]])
            data[name] = [
                each
                if _is_url(each) or each in SHIPPED
                else str(path.parent / Path(each).expanduser())
                for each in sources
            ]
    return values


def _local_data(path: Path) -> dict[str, Any]:
    resolve([str(path)])
    if path.is_dir():
        corpus, questions = sorted(path.glob("pages*")), sorted(path.glob("questions*"))
        if not (corpus and questions):
            corpus = questions = [each for each in sorted(path.glob("*.json")) if is_squad(each)]
    else:
        corpus = questions = [path] if is_squad(path) else []
    if not corpus:
        raise UserError(f"{path}: neither SQuAD JSON nor a folder that holds pages* and questions*")
    return {"data": {"corpus": list(map(str, corpus)), "questions": list(map(str, questions))}}
