"""Tiny stages for tests that need processes of their own. Usage: stages.py JOBS.json"""

import json
import os
import signal
import sys
from pathlib import Path

from torch.optim.optimizer import register_optimizer_step_post_hook

from webgpt.data import UserError
from webgpt.data.runtime.checkpoints import RuntimeSettings
from webgpt.data.runtime.ranks import world_size
from webgpt.policy import HardwareSettings, SamplerSettings
from webgpt.reward import RewardSettings, train_reward
from webgpt.training import (
    BCSettings,
    GRPOSettings,
    PPOSettings,
    WinnersSettings,
    train_bc,
    train_rl,
)

RL = {"ppo": PPOSettings, "grpo": GRPOSettings, "winners": WinnersSettings}


def by_length(episode, question):
    return sum(len(step.command) for step in episode.steps) / 10 + len(episode.answer) / 100


def run(stage, run, out, model=None, minutes=0, labels=None, **settings):
    """A step has the same rows however many ranks there are."""
    run, out = Path(run), Path(out)
    model = model or run / "bc"
    common = {
        "hardware": HardwareSettings(precision="fp32"),
        "runtime": RuntimeSettings(checkpoint_minutes=minutes),
    }
    sizes = {"learning_rate": 1e-3, "micro_batch_size": 8 // world_size()} | settings
    if stage == "bc":
        episodes = Path(labels or run / "demonstrations" / "episodes.jsonl")
        train_bc(episodes, model, out, settings=BCSettings(**sizes), **common)
    elif stage == "reward":
        pairs = Path(labels or run / "comparisons" / "comparisons.jsonl")
        train_reward(pairs, model, out, settings=RewardSettings(**sizes), **common)
    else:
        sizes = {"learning_rate": 1e-3, "questions": 3, "samples": 3, "iterations": 2} | settings
        train_rl(
            run / "questions" / "rl.jsonl",
            model,
            f"{__file__}:by_length",
            run / "corpus",
            out,
            settings=RL[stage](validation_questions=3, **sizes),
            validation=run / "questions" / "validation.jsonl",
            sampler=SamplerSettings(max_command_tokens=8, max_answer_tokens=8),
            **common,
        )


def signal_at(step, number):
    """Sends this process a signal just after that optimizer step."""
    steps = iter(range(1, 10**6))
    return register_optimizer_step_post_hook(
        lambda *_: os.kill(os.getpid(), number) if next(steps) == step else None
    )


if __name__ == "__main__":
    for job in json.loads(Path(sys.argv[1]).read_text()):
        os.environ.update(job.pop("environment", {}))
        if not (stop := job.pop("stop_at", None)):
            run(**job)
            continue
        with signal_at(stop if os.environ["RANK"] == "1" else 0, signal.SIGTERM):
            try:
                run(**job)
            except UserError as error:
                print(error)
            else:
                sys.exit("it did not stop")
