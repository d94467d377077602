"""The smoke tests on real models: the starter recipe's, downloaded as a user would."""

from webgpt.data import write_records
from webgpt.data.text import citations
from webgpt.env import Corpus
from webgpt.env.demos.derive import derive_demonstrations
from webgpt.evaluation import Rag, RagSettings
from webgpt.policy import Actor, HardwareSettings, Policy
from webgpt.reward import RewardModel, best_of_n
from webgpt.reward.selection import score_answered
from webgpt.training import BCSettings, PPOSettings, load_recipe, train_bc
from webgpt.training.rl.ppo import PPO

FP32 = HardwareSettings(precision="fp32")


def test_real_models_clone_a_demonstration_and_judge_it(
    starter_corpus, starter_questions, tmp_path
):
    recipe, web = load_recipe("starter", ["sampler.temperature=0.2"]), Corpus(starter_corpus)
    shown, other = derive_demonstrations(starter_questions[::50], web, recipe.browser, 2)[0]
    write_records(tmp_path / "one.jsonl", [shown])
    cloning = BCSettings(epochs=6, learning_rate=1e-3, trainable_layers=10)
    train_bc(tmp_path / "one.jsonl", recipe.model, tmp_path / "bc", settings=cloning)

    policy = Policy(tmp_path / "bc", FP32, train=True)
    actor = Actor(policy, web, recipe.browser, recipe.sampler)
    (rollout,) = actor.roll_out([shown.question], 1, seed=0)
    episode = rollout.episode
    assert episode.references == shown.references and set(citations(episode.answer)) == {1, 2}

    reward_model = RewardModel(recipe.reward_model, FP32)
    off_topic = other.model_copy(update={"question": shown.question})
    assert best_of_n(reward_model, [[off_topic, episode]])[0].answer == episode.answer

    ppo = PPO(policy, PPOSettings(trainable_layers=1))
    experience, log = ppo.assess([rollout], score_answered(reward_model, [episode]))
    assert log["sampler_gap"] < 1e-4 and "value_loss" in ppo.learn(experience, seed=0)


def test_real_models_answer_with_no_training_and_decline(starter_corpus):
    rag = Rag(starter_corpus, RagSettings(model=load_recipe("starter").model))
    found, missing = rag.answer(["Why is the sky blue?", "Who won the 1966 World Cup?"])
    assert "light" in found.answer.casefold() and len(set(citations(found.answer))) > 1
    assert all(each.shown in found.answer for each in found.checked)
    assert (missing.answer, missing.stop_reason) == ("", "not_found")
