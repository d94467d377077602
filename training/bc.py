"""Behavior cloning: supervised learning on a demonstrator's commands and answers."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from datasets import Dataset
from torch import Tensor, nn
from transformers import set_seed
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from ..data.errors import UserError
from ..data.records import BrowserSettings, Episode
from ..data.runtime.checkpoints import Checkpoints, RuntimeSettings
from ..data.runtime.ranks import on_main, world_size
from ..data.runtime.stage import mark_stale, run_stage
from ..env.replay import replay
from ..policy.checkpoint import as_input, record_sampler
from ..policy.engine.tree import TokenTree, read_trees
from ..policy.fitting.log import Trackers, write_log
from ..policy.fitting.trainer import Selection, run_trainer, trainer_arguments
from ..policy.fitting.tuning import tune
from ..policy.model import Policy
from ..policy.prompts import Prompt, next_prompt
from ..policy.settings import GRAMMAR, HardwareSettings, SamplerSettings
from .demonstrations import in_layout, read_demonstrations, require_view
from .settings import BCSettings

IGNORED = -100
EPOCHS = "epochs"


def examples(
    policy: Policy, episode: Episode, sampler: SamplerSettings
) -> Iterator[tuple[Prompt, str]]:
    """Each prompt that a rollout would be given, with what the demonstrator wrote there."""
    browser = None
    for browser, command in replay(episode):
        yield next_prompt(browser, policy.codec, sampler), command.strip()
    if browser and browser.needs_answer and episode.answer.strip():
        yield next_prompt(browser, policy.codec, sampler), episode.answer.strip()


def training_row(policy: Policy, prompt: Prompt, text: str) -> dict[str, list[int]]:
    """The loss falls on the action alone, and there only where the grammar leaves a choice."""
    action = policy.codec.encode(text)
    if len(action) > policy.context // 2:
        raise UserError(f"an action of {len(action)} tokens is over half of the model's context")
    decisions = policy.codec.decisions(action, prompt.grammar)
    labels = [IGNORED] * (decisions[-1] + 1)
    for index in decisions:
        labels[index] = action[index]
    context = policy.encode_prompt(prompt.text, room=len(action))
    return {
        "input_ids": context + action[: len(labels)],
        "labels": [IGNORED] * len(context) + labels,
    }


def cloning_loss(model: nn.Module, input_ids: Tensor, labels: Tensor) -> Tensor:
    """The summed cross-entropy. Padding is never read, and the output layer only at targets."""
    wanted = []
    for tokens, targets in zip(input_ids.tolist(), labels, strict=True):
        places: list[int] = (targets != IGNORED).nonzero()[:, 0].tolist()
        if not places:
            raise ValueError("a row has no target tokens")
        tree = TokenTree(tokens[: places[0]])
        slots = tree.predictors(tokens[places[0] : places[-1] + 1])
        wanted += [(tree, slots[place - places[0]]) for place in places]
    logits = read_trees(model, wanted).float()
    return nn.functional.cross_entropy(logits, labels[labels != IGNORED], reduction="sum")


class CloningTrainer(SFTTrainer):
    def compute_loss(
        self,
        model: nn.Module,
        inputs: Any,
        return_outputs: bool = False,
        num_items_in_batch: Any = None,
    ) -> Tensor:
        loss = cloning_loss(model, inputs["input_ids"], inputs["labels"])
        if num_items_in_batch is None:
            return loss / (inputs["labels"] != IGNORED).sum()
        # The count is over all ranks, whose gradients are then averaged.
        return loss * world_size() / num_items_in_batch


def cloning_trainer(
    policy: Policy, rows: list[dict[str, list[int]]], arguments: dict[str, Any]
) -> CloningTrainer:
    """For rows that are already tokens and labels, which TRL must neither prepare nor cut."""
    config = SFTConfig(**arguments, max_length=None, dataset_kwargs={"skip_prepare_dataset": True})
    dataset = Dataset.from_list(rows)
    return CloningTrainer(
        policy.model, config, train_dataset=dataset, processing_class=policy.tokenizer
    )


def train_bc(
    demonstrations: Path | Sequence[Path],
    model: str | Path,
    out: Path,
    *,
    settings: BCSettings | None = None,
    browser: BrowserSettings | None = None,
    sampler: SamplerSettings | None = None,
    hardware: HardwareSettings | None = None,
    runtime: RuntimeSettings | None = None,
    seed: int = 0,
    force: bool = False,
) -> None:
    """Clones files of episodes into `out`.

    `browser` may differ from theirs in its limits and its layout, and may add commands.
    """
    files = [demonstrations] if isinstance(demonstrations, Path) else list(demonstrations)
    settings, hardware = settings or BCSettings(), hardware or HardwareSettings()
    # Of the sampler's settings, only the grammar plays a part in cloning.
    given = sampler or SamplerSettings()
    grammar = SamplerSettings(**given.model_dump(include=GRAMMAR))
    # What a guide would force is learned too, so that the policy can do without one.
    unguided = grammar.model_copy(update={"guided": False})
    trackers = Trackers(out, runtime)

    def work(folder: Path) -> None:
        episodes = read_demonstrations(files)
        view = browser or episodes[0].settings
        require_view(episodes, view)
        set_seed(seed)
        policy = Policy(model, hardware, train=True)
        tune(policy.model, settings, policy.bf16)
        card = policy.card.having_seen("bc", (episode.question for episode in episodes))
        policy.card = card.model_copy(update={"browser": view, "sampler": given})
        random = Random(seed)
        rows = [
            training_row(policy, prompt, text)
            for episode in episodes
            for turn, (prompt, text) in enumerate(
                examples(policy, in_layout(episode, view), unguided)
            )
            if turn == len(episode.steps) or random.random() < settings.command_share
        ]
        trainer = cloning_trainer(policy, rows, trainer_arguments(folder, settings, hardware, seed))
        checkpoints = Checkpoints(folder, runtime)

        def keep_epoch() -> None:
            if settings.choose_by_reward and selection.checks:
                policy.save(checkpoints.folder / EPOCHS / str(selection.checks))

        selection = Selection(policy.model, "", keep_epoch, ema_decay=settings.ema_decay)
        log = run_trainer(
            trainer, "cloning", selection=selection, checkpoints=checkpoints, trackers=trackers
        )
        write_log(folder, log)
        policy.save(folder)
        if settings.choose_by_reward:
            on_main(lambda: shutil.copytree(checkpoints.folder / EPOCHS, folder / EPOCHS))

    name, folders = as_input(model)
    config = {
        "model": name,
        "bc": settings,
        "browser": browser,
        "sampler": grammar,
        "hardware": hardware,
        "seed": seed,
    }
    if force:
        mark_stale(out)
    run_stage(out, config, [*files, *folders], work, on_all_ranks=True)
    on_main(lambda: record_sampler(out, sampler))  # most of it may change with no new cloning
