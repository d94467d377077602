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
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import speed_baselines as plain
import torch
from datasets import Dataset
from transformers import PrinterCallback
from trl import SFTConfig, SFTTrainer

from webgpt.cli.models import prepare_for_models
from webgpt.data import read_questions
from webgpt.data.runtime.progress import note
from webgpt.env import Corpus
from webgpt.policy import Actor, Policy
from webgpt.policy.engine.onednn import use_packed_weights
from webgpt.policy.engine.tree import KeyValueCache, TokenTree
from webgpt.policy.fitting.trainer import trainer_arguments
from webgpt.policy.fitting.tuning import blocks_of, tune
from webgpt.training import load_recipe
from webgpt.training.bc import CloningTrainer, examples, training_row
from webgpt.training.demonstrations import read_demonstrations
from webgpt.training.pipeline.pipeline import Pipeline
from webgpt.training.pipeline.run_file import read_recipe, start_run
from webgpt.training.rl.ppo import PPO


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


class Bench:
    def __init__(self, run: Path, continuous: bool) -> None:
        self.run, self.recipe, self.continuous = run, read_recipe(run), continuous
        self.policy = Policy(run / "bc", self.recipe.hardware)
        web = Corpus(run / "corpus")
        self.actor = Actor(self.policy, web, self.recipe.browser, self.recipe.sampler)
        splits = [run / "questions" / f"{name}.jsonl" for name in ("rl", "reward", "bc", "test")]
        self.questions = [each.question for path in splits for each in read_questions(path)]
        self.warm_up = list(self.actor.roll_out(self.questions[-1:], 1, seed=1))

    @cached_property
    def stock(self) -> Any:
        """Loaded on first use, or its memory would hide growth in ours."""
        model = plain.stock_model(self.policy)
        plain.batched_generate(model, self.warm_up, 1)
        return model

    def rollouts(self, name: str, questions: int, samples: int) -> float:
        rollouts: list[Any] = []
        episodes = self.actor.roll_out(self.questions[:questions], samples, seed=0)
        ours, model = seconds(lambda: rollouts.extend(episodes)), self.stock
        baselines = {
            f"generate, {size} a batch": plain.batched_generate(model, rollouts, size)
            for size in plain.GENERATE_BATCHES
        }
        if self.continuous:
            try:
                baselines["continuous batching"] = plain.continuous_generate(model, rollouts)
            except Exception as error:
                note(f"continuous batching does not run here: {error!r}")
        return ratio(f"{name}, {len(rollouts)} episodes", ours, baselines)

    def cloning(self, demonstrations: int) -> float:
        recipe, path = self.recipe, self.run / "demonstrations" / "episodes.jsonl"
        policy = Policy(self.run / "bc", recipe.hardware, train=True)
        tune(policy.model, recipe.bc, policy.bf16)
        rows = [
            training_row(policy, prompt, text)
            for episode in read_demonstrations([path])[:demonstrations]
            for prompt, text in examples(policy, episode, recipe.sampler)
        ]

        def train(kind: type[SFTTrainer], model: Any) -> float:
            with tempfile.TemporaryDirectory() as folder:
                one_epoch = recipe.bc.model_copy(update={"epochs": 1})
                arguments = SFTConfig(
                    **trainer_arguments(Path(folder), one_epoch, recipe.hardware, seed=0),
                    max_length=None,
                    dataset_kwargs={"skip_prepare_dataset": True},
                )
                data = Dataset.from_list(rows)
                trainer = kind(model, arguments, None, data, processing_class=policy.tokenizer)
                trainer.remove_callback(PrinterCallback)
                return seconds(trainer.train)

        ours = train(CloningTrainer, policy.model)  # first, so that ours bears the warming up
        stock = train(SFTTrainer, plain.stock_model(policy, recipe.bc))
        return ratio(f"cloning, {len(rows)} rows", ours, {"SFTTrainer": stock})

    def ppo_update(self, questions: int) -> float:
        one_step = {"minibatches": 1, "epochs": 1, "value_model": "shared"}
        settings = self.recipe.ppo.model_copy(update=one_step)
        rollouts = list(self.actor.roll_out(self.questions[:questions], settings.samples, seed=0))
        scores = [float(len(each.episode.answer)) for each in rollouts]
        ppo = PPO(Policy(self.run / "bc", self.recipe.hardware, train=True), settings)
        ours = seconds(lambda: ppo.learn(ppo.assess(rollouts, scores)[0], seed=0))
        padded = plain.plain_ppo_update(ppo.policy, rollouts, scores, settings)
        return ratio(f"PPO update, {len(rollouts)} episodes", ours, {"padded rows": padded})

    @torch.no_grad()
    def prefill_share(self) -> float:
        """Counts the layers' matrix products alone, and shares no prefix."""
        turns = [t for e in self.actor.roll_out(self.questions[:6], 1, seed=0) for t in e.turns]
        dtype, device = self.policy.model.dtype, self.policy.device
        size = 8192 if device.type == "cuda" else 2048
        square = torch.randn(size, size, dtype=dtype, device=device)
        layer = torch.nn.Linear(size, size, bias=False, dtype=dtype, device=device)
        use_packed_weights(layer.requires_grad_(False), self.policy.bf16)

        def read() -> None:
            for start in range(0, len(turns), 3):
                trees = [TokenTree(t.prompt, KeyValueCache()) for t in turns[start : start + 3]]
                self.policy.logits([(tree, tree.root) for tree in trees])

        products = [partial(torch.mm, square, square), partial(layer, square)]
        rounds = [(seconds(read), min(map(seconds, products * 3))) for _ in range(3)]
        reading, product = map(min, zip(*rounds, strict=True))
        weights = sum(each.numel() for each in blocks_of(self.policy.model).parameters())
        speed, peak = sum(len(turn.prompt) for turn in turns) / reading, 2 * size**3 / product
        note(f"prompt reading: {speed:.0f} tokens/s; peak {peak / 1e9:.0f} GFLOP/s in {dtype}")
        return 2 * weights * speed / peak

    def scaling(self, questions: int) -> None:
        """One full batch, and then ten."""
        settings = self.recipe.sampler.model_copy(update={"batch_size": questions})
        actor = Actor(self.policy, Corpus(self.run / "corpus"), self.recipe.browser, settings)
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
    result = {
        "rollout_ratio": bench.rollouts("rollouts", count, 1),
        "best_of_n_ratio": bench.rollouts("best-of-16", max(count // 16, 1), 16),
        "bc_ratio": bench.cloning(max(count // 4, 1)),
        "ppo_ratio": bench.ppo_update(max(count // 16, 1)),
        "prefill_share_of_peak": bench.prefill_share(),
    }
    lines = (f"{name}: {value:.2f}" for name, value in result.items())
    print(json.dumps(result) if options.json else "\n".join(lines))


if __name__ == "__main__":
    main()
