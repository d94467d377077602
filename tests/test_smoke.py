"""The one test on real models: the starter recipe's, downloaded as a user would."""

import json

from webgpt.data import Answer, Reference, read_records
from webgpt.env import Corpus
from webgpt.reward import RewardModel


def test_the_starter_recipe_runs_on_its_real_models(webgpt, tmp_path):
    settings = [
        "data.derive=6",
        "bc.micro_batch_size=1",
        "browser.max_actions=3",
        "sampler.max_command_tokens=16",
        "sampler.max_answer_tokens=8",
        "comparisons.questions=3",
        "ppo.iterations=1",
        "ppo.questions=1",
        "ppo.samples=2",
        "ppo.trainable_layers=1",
        "evaluation.questions=1",
        "evaluation.n=4",
        "hardware.precision=fp32",
    ]
    webgpt("run", "--out", tmp_path, *(part for each in settings for part in ("--set", each)))

    (answer,) = read_records(tmp_path / "answers.jsonl", Answer)
    (reference,) = answer.references
    assert reference.extract in Corpus(tmp_path / "corpus").fetch(reference.url).text
    assert json.loads((tmp_path / "ppo" / "log.jsonl").read_text())["sampler_gap"] < 1e-3

    relevant, irrelevant = RewardModel(tmp_path / "reward").score(
        [
            Answer(
                question="Why is the sky blue?", answer=text, references=[Reference(extract=text)]
            )
            for text in ("The sky is blue because air scatters blue light.", "Bees make honey.")
        ]
    )
    assert relevant > irrelevant
