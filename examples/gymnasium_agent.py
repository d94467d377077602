"""A scripted agent in the Gymnasium environment: put your own policy in its place.

webgpt corpus build data/starter/pages --out corpus
python examples/gymnasium_agent.py corpus
"""

import sys

from webgpt.data import read_questions
from webgpt.data.starter_set import STARTER_QUESTIONS
from webgpt.data.text import word_f1
from webgpt.env import Browser
from webgpt.env.gym import BrowserEnv

EPISODES = 20


def act(browser: Browser, phase: str) -> str:
    """Search, open the first result, and answer with the sentence most like the question."""
    if phase == "answer":
        return f"{browser.references[0].extract} [1]"
    if browser.references:
        return "End: Answer"
    if sentences := browser.choices().quotable:
        return f"Quote: {max(sentences, key=lambda each: word_f1(each, browser.question))}"
    return "Clicked on link 0" if browser.steps else f"Search {browser.question}"


env = BrowserEnv(sys.argv[1], read_questions(STARTER_QUESTIONS))
total = 0.0
for seed in range(EPISODES):
    observation, info = env.reset(seed=seed)  # a language model would read the observation
    terminated = False
    while not terminated:
        observation, reward, terminated, _, info = env.step(act(env.browser, info["phase"]))
        total += reward
print(f"mean reward: {total / EPISODES:.2f}")
