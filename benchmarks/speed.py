"""Our speed against the fastest plain way, with the same model, precision and work.

    python benchmarks/speed.py [--run RUN] [--json]

It needs a run's cloned policy, and makes the starter recipe's if there is none. Run it on an
idle machine.
"""

import argparse
import json
import resource
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Any

import speed_baselines as plain
import torch
from datasets import Dataset
from transformers import PrinterCallback
from trl import SFTConfig, SFTTrainer

from webgpt.cli.models import prepare_for_models
from webgpt.data import BrowserSettings, read_questions
from webgpt.data.runtime.linear import use_packed_weights
from webgpt.data.runtime.progress import note
from webgpt.env import Browser, Corpus
from webgpt.env.commands import CLICK, QUOTE, SEARCH
from webgpt.env.commands.base import Guide, Scope
from webgpt.env.commands.paper import End
from webgpt.env.observation import TRANSCRIPT
from webgpt.env.offline.reranker import load_reranker
from webgpt.policy import Actor, Policy, SamplerSettings
from webgpt.policy.engine.tree import KeyValueCache, TokenTree
from webgpt.policy.fitting.trainer import trainer_arguments
from webgpt.policy.fitting.tuning import blocks_of, tune
from webgpt.policy.prompts import History, Prompt
from webgpt.policy.rollouts import Attempt, Rollout
from webgpt.training import load_recipe
from webgpt.training.bc import Row, cloning_trainer, episode_rows, examples
from webgpt.training.demonstrations import in_layout
from webgpt.training.pipeline.pipeline import Pipeline
from webgpt.training.pipeline.run_file import read_recipe, start_run
from webgpt.training.rl.ppo import PPO

PAPER = "paper"
LAYOUTS = (TRANSCRIPT, PAPER)
QUOTES = 3
PLAN = (SEARCH, CLICK, *[QUOTE] * QUOTES, End("answer", ""))


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def ratio(name: str, ours: float, baselines: dict[str, float]) -> float:
    others = ", ".join(f"{label} {time:.1f} s" for label, time in baselines.items())
    note(f"{name}: ours {ours:.1f} s; {others}")
    return min(baselines.values()) / ours


class Planned(History):
    """Holds a policy to the plan's kinds of command. It chooses the query, link and quotes."""

    def prompt(self, browser: Browser, settings: SamplerSettings, room: int = 0) -> Prompt:
        prompt, step = super().prompt(browser, settings, room), len(browser.steps)
        if browser.done or step >= len(PLAN):
            return prompt
        guide = Guide((), tuple(each.extract for each in browser.references), len(PLAN) - step)
        if rule := PLAN[step].grammar(Scope(browser.choices(), "sentence", guide)):
            grammar = f"start: COMMAND\nCOMMAND: {rule.expression}\n{rule.definitions}"
            return replace(prompt, grammar=grammar)
        return prompt


class PlannedActor(Actor):
    def _attempt(self, *given: Any) -> Attempt:
        history = Planned(self.policy, self.browser.observation)
        return replace(super()._attempt(*given), history=history)


class Bench:
    """Ours runs in the layout that each method is given. The plain way always has the paper's."""

    def __init__(self, run: Path, continuous: bool) -> None:
        self.run, self.recipe, self.continuous = run, read_recipe(run), continuous
        self.policy, self.web = Policy(run / "bc", self.recipe.hardware), Corpus(run / "corpus")
        splits = [run / "questions" / f"{name}.jsonl" for name in ("rl", "reward", "bc", "test")]
        self.questions = [each.question for path in splits for each in read_questions(path)]
        self.warm_up = list(self.actor(PAPER).roll_out(self.questions[-1:], 1, seed=1))
        self.batches = list(plain.GENERATE_BATCHES)

    def view(self, layout: str) -> BrowserSettings:
        limits = {"max_actions": len(PLAN) + 1, "max_quotes": QUOTES + 1, "max_quote_chars": 2000}
        return self.recipe.browser.model_copy(update=limits | {"observation": layout})

    def actor(self, layout: str) -> Actor:
        if reranker := self.recipe.browser.reranker:
            load_reranker(reranker)._known.clear()  # each measurement pays for its searches
        return PlannedActor(self.policy, self.web, self.view(layout), self.recipe.sampler)

    @cached_property
    def stock(self) -> Any:
        """Loaded on first use, or its memory would hide growth in ours."""
        model = plain.stock_model(self.policy)
        plain.batched_generate(model, self.warm_up, 1)
        return model

    def on_paper(self, rollouts: list[Rollout]) -> list[Rollout]:
        """The very same actions, each after the paper's observation."""
        again = []
        for each in rollouts:
            episode = in_layout(each.episode, self.view(PAPER))
            asked = zip(
                examples(self.policy, episode, self.recipe.sampler), each.turns, strict=False
            )
            turns = [
                replace(turn, prompt=tuple(self.policy.encode_prompt(prompt.text)))
                for (prompt, _), turn in asked
            ]
            again.append(replace(each, turns=turns))
        return again

    def rollouts(self, name: str, layout: str, questions: int, samples: int) -> float:
        rollouts: list[Rollout] = []
        episodes = self.actor(layout).roll_out(self.questions[:questions], samples, seed=0)
        ours, model = seconds(lambda: rollouts.extend(episodes)), self.stock
        same, sizes = self.on_paper(rollouts), {min(each, len(rollouts)) for each in self.batches}
        timed = {size: plain.batched_generate(model, same, size) for size in sorted(sizes)}
        self.batches = [min(timed, key=timed.__getitem__)]  # the others need not be tried again
        baselines = {f"generate, {size} a batch": time for size, time in timed.items()}
        if self.continuous:
            try:
                baselines["continuous batching"] = plain.continuous_generate(model, same)
            except Exception as error:
                note(f"continuous batching does not run here: {error!r}")
        quotes = fmean(len(each.episode.references) for each in rollouts)
        return ratio(
            f"{name}, {layout}, {len(rollouts)} episodes of {quotes:.1f} quotes", ours, baselines
        )

    def tokens_read(self, layout: str, questions: int) -> int:
        sizes: list[int] = []
        embedding = self.policy.model.get_input_embeddings()
        with embedding.register_forward_pre_hook(lambda _, ids: sizes.append(ids[0].numel())):
            self.actor(layout).sample(self.questions[:questions], 1, seed=0)
        return sum(sizes)

    def cloning(self, demonstrations: int) -> dict[str, float]:
        recipe = self.recipe
        pools = self.actor(TRANSCRIPT).sample(self.questions[:demonstrations], 1, seed=0)
        one_epoch = recipe.bc.model_copy(update={"epochs": 1})
        policy = Policy(self.run / "bc", recipe.hardware, train=True)
        tune(policy.model, recipe.bc, policy.bf16)

        def rows(layout: str) -> list[Row]:
            episodes = (in_layout(each, self.view(layout)) for (each,) in pools)
            return [
                r for e in episodes for r in episode_rows(policy, e, recipe.sampler, lambda: True)
            ]

        def timed(trainer: SFTTrainer) -> float:
            trainer.remove_callback(PrinterCallback)
            return seconds(trainer.train)

        with tempfile.TemporaryDirectory() as folder:
            arguments = trainer_arguments(Path(folder), one_epoch, recipe.hardware, seed=0)
            # Ours goes first, so that it bears the warming up.
            ours = {each: timed(cloning_trainer(policy, rows(each), arguments)) for each in LAYOUTS}
            config = SFTConfig(
                **arguments, max_length=None, dataset_kwargs={"skip_prepare_dataset": True}
            )
            model, data = plain.stock_model(policy, recipe.bc), Dataset.from_list(rows(PAPER))
            stock = timed(SFTTrainer(model, config, None, data, processing_class=policy.tokenizer))
        ratios = {}
        for layout, took in ours.items():
            tokens = sum(len(row["input_ids"]) for row in rows(layout))
            ratios[layout] = ratio(
                f"cloning, {layout}, {tokens} tokens", took, {"SFTTrainer": stock}
            )
        return ratios

    def ppo_update(self, questions: int) -> dict[str, float]:
        one_step = {"minibatches": 1, "epochs": 1, "value_model": "shared"}
        settings, asked = self.recipe.ppo.model_copy(update=one_step), self.questions[:questions]
        rollouts = list(self.actor(TRANSCRIPT).roll_out(asked, settings.samples, seed=0))
        same, scores = self.on_paper(rollouts), [float(len(e.episode.answer)) for e in rollouts]
        ppo = PPO(Policy(self.run / "bc", self.recipe.hardware, train=True), settings)

        def update(batch: list[Rollout]) -> None:
            ppo.learn(ppo.assess(batch, scores)[0], seed=0)

        ours = {
            TRANSCRIPT: seconds(partial(update, rollouts)),
            PAPER: seconds(partial(update, same)),
        }
        padded = {"padded rows": plain.plain_ppo_update(ppo.policy, same, scores, settings)}
        name = f"PPO update, {len(rollouts)} episodes"
        return {layout: ratio(f"{name}, {layout}", took, padded) for layout, took in ours.items()}

    @cached_property
    def prompts(self) -> list[tuple[int, ...]]:
        rollouts = self.actor(PAPER).roll_out(self.questions[:4], 1, seed=0)
        return [turn.prompt for each in rollouts for turn in each.turns]

    @torch.inference_mode()
    def prefill_share(self) -> float:
        """Counts the layers' matrix products alone, and shares no prefix."""
        prompts, dtype, device = self.prompts, self.policy.model.dtype, self.policy.device
        size = 8192 if device.type == "cuda" else 2048
        with torch.inference_mode(False):
            square = torch.randn(size, size, dtype=dtype, device=device)
            layer = torch.nn.Linear(size, size, bias=False, dtype=dtype, device=device)
        use_packed_weights(layer)

        def read() -> None:
            for start in range(0, len(prompts), 3):
                trees = [TokenTree(each, KeyValueCache()) for each in prompts[start : start + 3]]
                self.policy.logits([(tree, tree.root) for tree in trees])

        products = [partial(torch.mm, square, square), partial(layer, square)]
        rounds = [(seconds(read), min(map(seconds, products * 3))) for _ in range(3)]
        reading, product = map(min, zip(*rounds, strict=True))
        weights = sum(each.numel() for each in blocks_of(self.policy.model).parameters())
        speed, peak = sum(map(len, prompts)) / reading, 2 * size**3 / product
        note(f"prompt reading: {speed:.0f} tokens/s; peak {peak / 1e9:.0f} GFLOP/s in {dtype}")
        return 2 * weights * speed / peak

    def scaling(self, questions: int) -> None:
        """One full batch, and then ten."""
        settings = self.recipe.sampler.model_copy(update={"batch_size": questions})
        actor = Actor(self.policy, self.web, self.recipe.browser, settings)
        for count in (questions, 10 * questions):
            if len(texts := self.questions[:count]) < count:
                raise SystemExit(f"the run has only {len(texts)} questions")
            elapsed = seconds(partial(actor.sample, texts, 1, seed=count))
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(f"{count} questions: {elapsed:.0f} s, at most {memory:.2f} GB so far")


def clone_starter(run: Path) -> None:
    pipeline = Pipeline(load_recipe(), run)
    start_run(pipeline.run, pipeline.recipe)
    for stage in (pipeline.corpus, pipeline.questions, pipeline.demonstrations, pipeline.bc):
        stage()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, default=Path("runs/starter"))
    parser.add_argument("--questions", type=int, default=32, help="for the rollouts")
    parser.add_argument("--scaling", action="store_true", help="only ours, on 10 times as many")
    parser.add_argument("--no-continuous", action="store_true", help="skip that baseline")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    prepare_for_models()
    if not (options.run / "bc").is_dir():
        clone_starter(options.run)
    bench, count = Bench(options.run, not options.no_continuous), options.questions
    if options.scaling:
        return bench.scaling(count)
    few = max(count // 16, 1)
    ratios = {
        "rollout_ratio": {e: bench.rollouts("rollouts", e, count, 1) for e in LAYOUTS},
        "best_of_n_ratio": {e: bench.rollouts("best-of-16", e, few, 16) for e in LAYOUTS},
        "bc_ratio": bench.cloning(max(count // 4, 1)),
        "ppo_ratio": bench.ppo_update(few),
    }
    result = {name: each[TRANSCRIPT] for name, each in ratios.items()}
    result["prefill_share_of_peak"] = bench.prefill_share()
    result |= {f"{name}_on_one_layout": each[PAPER] for name, each in ratios.items()}
    result["transcript_token_share"] = bench.tokens_read(TRANSCRIPT, 4) / bench.tokens_read(
        PAPER, 4
    )
    if find_spec("openvino") and bench.policy.device.type == "cpu":
        from speed_openvino import beside_openvino

        result |= beside_openvino(bench.policy, bench.prompts)
    else:
        note("OpenVINO is left out; it needs a CPU, and `pip install openvino`")
    lines = (f"{name}: {value:.2f}" for name, value in result.items())
    print(json.dumps(result) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
