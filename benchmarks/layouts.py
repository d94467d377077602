"""How often policies that are cloned on each observation layout answer correctly.

    python benchmarks/layouts.py OUT [RECIPE] [KEY=VALUE ...]

Both learn the same demonstrations, and are asked the questions that cloning never saw.
"""

import sys
from pathlib import Path
from statistics import fmean

from webgpt.cli.models import prepare_for_models
from webgpt.env import Corpus
from webgpt.evaluation.metrics import bootstrap, correct
from webgpt.policy import Actor, Policy
from webgpt.training import load_recipe
from webgpt.training.pipeline.pipeline import Pipeline
from webgpt.training.pipeline.run_file import start_run

SAMPLES = 2
# A transcript's row is a whole episode, so one row a step keeps the number of updates about equal.
LAYOUTS = {"paper": [], "transcript": ["browser.observation=transcript", "bc.micro_batch_size=1"]}


def accuracies(out: Path, name: str, overrides: list[str]) -> list[float]:
    """For each question, over its samples."""
    recipe = load_recipe(name, overrides)
    pipeline = Pipeline(recipe, out)
    start_run(pipeline.run, recipe)
    for stage in (pipeline.corpus, pipeline.questions, pipeline.demonstrations, pipeline.bc):
        stage()
    splits = pipeline.inputs.splits
    questions = [each for split in splits if split != "bc" for each in splits[split]]
    policy, web = Policy(pipeline.cloned, recipe.hardware), Corpus(pipeline.run.corpus)
    actor = Actor(policy, web, recipe.browser, recipe.sampler)
    pools = actor.sample([each.question for each in questions], SAMPLES, seed=0)
    return [
        fmean(correct(question, each) or 0 for each in pool)
        for question, pool in zip(questions, pools, strict=True)
    ]


def main(out: str, recipe: str = "starter", *overrides: str) -> None:
    prepare_for_models()
    found = {
        layout: accuracies(Path(out) / layout, recipe, [*overrides, *own])
        for layout, own in LAYOUTS.items()
    }
    found["difference"] = [new - old for old, new in zip(*found.values(), strict=True)]
    for name, values in found.items():
        print(f"{name}: {bootstrap(values)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
