"""Opening whichever system a user names: a run, a checkpoint, or any model and a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ..data.errors import UserError
from ..data.records import BrowserSettings, Settings
from ..data.runtime.stage import parts_hashes
from ..data.settings import with_overrides
from ..env.browser import check_parts
from ..env.webs import check_web, open_web, web_as_input
from ..evaluation.answering.rag import (
    DEFAULT_WRITER,
    TOGETHER,
    Rag,
    RagSettings,
    check_judge,
    default_browser,
)
from ..evaluation.answering.system import System
from ..evaluation.judges import DEFAULT_JUDGE
from ..policy.checkpoint import check_model, read_card
from ..policy.hub import fetched, is_on_hub, repository
from ..policy.remote.client import is_remote
from ..policy.remote.prompted import RemoteWriter
from ..policy.settings import HardwareSettings, SamplerSettings
from .pipeline.paths import RunPaths
from .pipeline.recipe import load_recipe
from .pipeline.run_file import answering_hardware, read_recipe, trained_card
from .rl.settings import Method


class TrainedSettings(Settings):
    """What may be changed about a trained policy as it answers."""

    browser: BrowserSettings
    sampler: SamplerSettings
    judge: str = DEFAULT_JUDGE
    hardware: HardwareSettings = HardwareSettings()


@dataclass(frozen=True)
class Choice:
    """What a user asked for. Beside `model`, a run lends its corpus and its browser."""

    run: Path | None = None  # or a checkpoint; either may be hf:USER/NAME
    model: str | None = None
    base_url: str | None = None
    corpus: Path | None = None
    n: int | None = None
    policy: Literal["bc"] | Method = "bc"
    seed: int = 0
    recipe: str | None = None
    overrides: Sequence[str] | None = None
    browse: Literal["expert", "model"] | None = None
    sentences: int | None = None
    checked: bool = True
    reward: str | None = None  # chooses among a trained policy's drafts

    @cached_property
    def paths(self) -> RunPaths | None:
        """Of the run, if `run` is one."""
        folder = self.run and fetched(self.run)
        return RunPaths(folder) if folder and not _is_checkpoint(folder) else None

    @cached_property
    def checkpoint(self) -> str | None:
        """A policy that browses by itself, and is named without its run."""
        if not self.model:
            return str(fetched(self.run)) if self.run and not self.paths else None
        if is_remote(self.model) or self.browse == "expert":
            return None
        return model if read_card(model := _local(self.model)).browser else None

    @property
    def is_run(self) -> bool:
        return bool(self.paths and not self.model)

    @property
    def is_trained(self) -> bool:
        return self.is_run or bool(self.checkpoint)

    @property
    def model_browses(self) -> bool:
        return self.browse == "model" if self.browse else is_remote(self.model or "")

    @property
    def needs_torch(self) -> bool:
        """A remote model that browses alone, unchecked, does not."""
        return self.checked or not self._is_alone() or bool(self.rag_settings().browser.reranker)

    def check(self) -> None:
        """Finds the mistakes that need no model to be loaded. `open` does this too."""
        if self.paths:
            self.paths.check(*((self.policy, "reward") if self.is_run else ()))
        if self.run and self.model and not self.paths:
            raise UserError(f"--run {self.run} is a checkpoint; give that or --model, not both")
        if self.is_trained:
            self._check_trained()
        else:
            self._check_rag()

    def web(self) -> Path:
        if self.corpus:
            return self.corpus
        around = self.checkpoint and RunPaths(Path(self.checkpoint).resolve().parent)
        run = self.paths or around
        if run and run.is_run and run.corpus.exists():
            return run.corpus
        if self.is_trained or self.run:
            raise UserError(f"{self.model or self.run} has no corpus; give --corpus or --search")
        raise UserError("give --corpus CORPUS, --search SERVICE, or --run RUN")

    def rag_settings(self) -> RagSettings:
        model = _local(self.model) if self.model else DEFAULT_WRITER
        browser = self._lent_browser() or default_browser(model, self.model_browses)
        length: dict[str, Any] = {"sentences": self.sentences} if self.sentences else {}
        settings = RagSettings(model=model, browser=browser, **length)
        return with_overrides(settings, self.overrides or [])

    def trained_settings(self) -> TrainedSettings:
        if self.paths and self.is_run:
            recipe = read_recipe(self.paths.folder)
            browser = read_card(self.paths.model(self.policy)).browser or recipe.browser
            own = TrainedSettings(
                browser=browser,
                sampler=recipe.sampler,
                judge=recipe.rag.judge,
                hardware=answering_hardware(recipe),
            )
        else:
            card = trained_card(self.checkpoint or "")
            browser, sampler = card.browser or BrowserSettings(), card.sampler or SamplerSettings()
            own = TrainedSettings(browser=browser, sampler=sampler)
        return with_overrides(own, self.overrides or [])

    def open(self, interactive: bool = False) -> System:
        """With `interactive`, a person is waiting."""
        self.check()
        return self._open_trained(interactive) if self.is_trained else self._open_rag(interactive)

    def _check_trained(self) -> None:
        if self.recipe:
            raise UserError("--recipe is for a stock --model; a trained one has its own settings")
        if self.browse == "expert" or self.sentences:
            raise UserError(
                "a run or checkpoint browses and writes as it was trained; "
                "for the expert, give --model and --browse expert"
            )
        if self.checkpoint and self.policy != "bc":
            raise UserError("--policy chooses among a run's models; this is a single checkpoint")
        if self.reward:
            check_model(_local(self.reward))
        settings = self.trained_settings()
        check_parts(settings.browser)
        check_web(self.web())
        if self.overrides:
            check_judge(settings.judge)

    def _check_rag(self) -> None:
        if self.sentences and self.model_browses:
            raise UserError("--sentences needs --browse expert")
        if self.reward:
            raise UserError("--reward is for a run or a checkpoint that browses by itself")
        check_web(self.web())
        self.rag_settings().check()

    def _open_trained(self, interactive: bool) -> System:
        from .pipeline.run import Run  # these import torch
        from .trained import Checkpoint

        settings, corpus = self.trained_settings(), self.web()
        name, reward = name_of(self.model or self.run or ""), self.reward and _local(self.reward)
        own: dict[str, Any] = dict(settings) | {"reward": reward}
        if self.paths and self.is_run:
            model, name = self.paths.model(self.policy), f"{name} {self.policy}"
            own |= {"policy": self.policy, "interactive": interactive, "check": self.checked}
            trained = Run(self.paths.folder, corpus=corpus, **own)
            reward = reward or self.paths.reward
        else:
            model = self.checkpoint or ""
            own["judge"] = settings.judge if self.checked else None
            trained = Checkpoint(model, open_web(corpus, interactive), **own)
            trained.system = name
        n = self.n or trained.n
        setup = [_fingerprint(Path(each)) for each in (model, reward, corpus) if each]
        setup += [settings.sampler, n, self.seed, *parts_hashes(settings.browser)]
        setup += [settings.browser] * bool(self.overrides) + [own["judge"]] * (not reward)
        return System(
            trained,
            f"{name} best-of-{n}",
            corpus,
            settings.browser,
            n,
            self.seed,
            setup=setup,
            together=max(1, settings.sampler.batch_size // n),
            trained_on=trained.trained_on,
        )

    def _open_rag(self, interactive: bool) -> System:
        settings, corpus, n = self.rag_settings(), self.web(), self.n or 1
        rag = Rag(
            open_web(corpus, interactive),
            settings,
            model_browses=self.model_browses,
            check=self.checked,
            base_url=self.base_url,
        )
        remote = rag.writer.model if isinstance(rag.writer, RemoteWriter) else None
        # One draft is saved before the check, whose judge may change without its being paid again.
        used = {"browser", "temperature", "max_tokens"} if self._is_alone() else None
        setup = [
            rag.system,
            remote.address if remote else _fingerprint(Path(settings.model)),
            _fingerprint(corpus),
            settings.model_dump(mode="json", include=used, exclude={"judge"} if n == 1 else None),
            self.seed,
            *parts_hashes(settings.browser),
        ]
        return System(
            rag,
            rag.system + f" best-of-{n}" * (n > 1),
            corpus,
            settings.browser,
            n,
            self.seed,
            setup=setup + [n, self.checked] * (n > 1),
            together=max(1, TOGETHER // n),
            remote=remote,
            trained_on=frozenset(() if remote else read_card(settings.model).seen),
        )

    def _is_alone(self) -> bool:
        return is_remote(self.model or "") and self.model_browses and (self.n or 1) == 1

    def _lent_browser(self) -> BrowserSettings | None:
        if self.recipe:
            return load_recipe(self.recipe).browser
        return read_recipe(self.paths.folder).browser if self.paths else None


def name_of(source: str | Path) -> str:
    """What records and pages call a folder, or a repository on the hub."""
    return Path(repository(source)[0]).name if is_on_hub(source) else Path(source).resolve().name


def _local(name: str) -> str:
    return str(fetched(name)) if is_on_hub(name) else name


def _is_checkpoint(folder: Path) -> bool:
    return folder.is_dir() and not RunPaths(folder).is_run and bool(read_card(folder).browser)


def _fingerprint(folder: Path) -> list[str]:
    """A stage's manifest and an index's list of segments both change with every build."""
    if named := web_as_input(folder)[0]:
        return list(named.values())
    files = [folder / "stage.json", folder / "index" / "meta.json"]
    return [each.read_text(encoding="utf-8") for each in files if each.is_file()] or [str(folder)]
