"""A run's last stages: every system answers the same held-out questions, and the report."""

from pathlib import Path
from typing import Any

from ..data.files import read_json_lines, read_records, write_records
from ..data.records import Episode, Question
from ..data.stage import run_stage
from ..env.corpus import Corpus
from ..env.script import scripted_episode
from ..evaluation.report import write_report
from ..policy.checkpoint import as_input
from ..policy.model import Policy
from ..policy.rollouts import Actor
from ..policy.trainer import LOG
from ..reward.model import RewardModel
from ..reward.selection import highest_reward, with_rewards
from ..reward.train import load_backbone
from .comparisons import as_answer
from .facts import describe_run
from .recipe import Recipe

EPISODES = "episodes.jsonl"
Pools = list[list[Episode]]  # for each question


def evaluate(recipe: Recipe, run: Path) -> dict[str, Any]:
    split = run / "questions" / f"{recipe.evaluation.split}.jsonl"
    questions = read_records(split, Question)[: recipe.evaluation.questions]
    texts = [each.question for each in questions]
    sampled = {
        "untrained": _sample(recipe, run, "untrained", recipe.model, texts, 1),
        "bc": _sample(recipe, run, "bc", run / "bc", texts, recipe.evaluation.n),
        "ppo": _sample(recipe, run, "ppo", run / "ppo", texts, 1),
    }
    scored = _score(recipe, run, texts, sampled)

    names = ("scripted", *sampled, "best_of_n", "best_of_n_untrained_reward")
    systems = {name: _read_pools(scored / f"{name}.jsonl", len(texts)) for name in names}
    curves = {
        stage: [row for _, row in read_json_lines(run / stage / LOG)]
        for stage in ("bc", "reward", "ppo")
    }
    write_records(run / "answers.jsonl", (as_answer(pool[0]) for pool in systems["best_of_n"]))
    facts = describe_run(recipe, run, texts)
    return write_report(run, questions, systems, systems["bc"], curves, facts)


def _sample(
    recipe: Recipe, run: Path, name: str, model: str | Path, questions: list[str], samples: int
) -> Path:
    def work(folder: Path) -> None:
        policy = Policy(model, recipe.hardware)
        actor = Actor(policy, Corpus(run / "corpus"), recipe.browser, recipe.sampler)
        pools = actor.sample(questions, samples, recipe.seed, f"evaluating {name}")
        write_records(folder / EPISODES, (episode for pool in pools for episode in pool))

    hub_name, folders = as_input(model)
    config = recipe.model_dump(include={"browser", "sampler", "hardware", "seed"})
    config |= {"model": hub_name, "questions": questions, "samples": samples}
    out = run / "evaluation" / name
    run_stage(out, config, [run / "corpus", *folders], work)
    return out


def _score(recipe: Recipe, run: Path, questions: list[str], sampled: dict[str, Path]) -> Path:
    def work(folder: Path) -> None:
        web, count = Corpus(run / "corpus"), len(questions)
        systems = {
            "scripted": [[scripted_episode(each, web, recipe.browser)] for each in questions]
        }
        systems |= {name: _read_pools(path / EPISODES, count) for name, path in sampled.items()}

        # Scored together, so that an unanswered episode earns the same in every system.
        everything = [pool for pools in systems.values() for pool in pools]
        rewarded = iter(with_rewards(RewardModel(run / "reward", recipe.hardware), everything))
        systems = {name: [next(rewarded) for _ in questions] for name in systems}

        backbone = load_backbone(recipe.reward_model or run / "bc", recipe.hardware, recipe.seed)
        by_backbone = with_rewards(backbone, systems["bc"])
        systems["best_of_n"] = [[highest_reward(pool)] for pool in systems["bc"]]
        systems["best_of_n_untrained_reward"] = [
            [pool[rival.index(highest_reward(rival))]]
            for pool, rival in zip(systems["bc"], by_backbone, strict=True)
        ]
        for name, pools in systems.items():
            named = (each.model_copy(update={"system": name}) for pool in pools for each in pool)
            write_records(folder / f"{name}.jsonl", named)

    out = run / "evaluation" / "scored"
    run_stage(out, {}, [run / "reward", *sampled.values()], work)
    return out


def _read_pools(path: Path, questions: int) -> Pools:
    episodes = read_records(path, Episode)
    size = len(episodes) // questions
    return [episodes[start : start + size] for start in range(0, len(episodes), size)]
