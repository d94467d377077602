import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from webgpt.data import BrowserSettings, Question


@pytest.fixture
def make_loop(tiny_model, starter_corpus):
    """RL on two questions. By default, the reward is the number of steps."""
    import torch

    from webgpt.env import Corpus
    from webgpt.policy import Actor, HardwareSettings, Policy, SamplerSettings
    from webgpt.training.rl.loop import Loop, Task
    from webgpt.training.rl.rewards import load_reward
    from webgpt.training.rl.stage import LEARNERS

    def by_length(episode, question):
        return len(episode.steps)

    def make(settings, reward=by_length, model=tiny_model, precision="fp32", max_actions=3):
        hardware = HardwareSettings(precision=precision)
        policy = Policy(model, hardware, train=True)
        sampler = SamplerSettings(temperature=0.7, max_command_tokens=8, max_answer_tokens=8)
        browser = BrowserSettings(max_actions=max_actions, results=2, snippet_chars=40)
        texts = ["Why is the sky blue?", "How do bees make honey?"]
        questions = [Question(question=each) for each in texts]
        task = Task([(questions, 1)], load_reward(reward, hardware, []))
        torch.manual_seed(0)
        learner = LEARNERS[type(settings)][1](policy, settings)
        return Loop(learner, Actor(policy, Corpus(starter_corpus), browser, sampler), task)

    return make


@pytest.fixture(scope="session")
def stages():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("stages.py"))))
