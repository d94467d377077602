"""The fastest plain ways to do what speed.py measures, with stock transformers and TRL."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, GenerationConfig, LogitsProcessorList

from webgpt.policy.fitting.tuning import trainable, tune
from webgpt.policy.hardware import place
from webgpt.policy.model import Policy
from webgpt.policy.rollouts import Rollout
from webgpt.policy.settings import TuningSettings
from webgpt.policy.turns import Turn, log_softmax
from webgpt.training.rl.advantages import clipped_loss, gae, token_rewards
from webgpt.training.rl.settings import PPOSettings
from webgpt.training.rl.value import SharedValue

GENERATE_BATCHES = (16, 64)
MICRO_BATCH = 4


def stock_model(policy: Policy, tuning: TuningSettings | None = None) -> Any:
    """In the policy's precision, and with the same weights trainable."""
    model = AutoModelForCausalLM.from_pretrained(
        policy.model.name_or_path, dtype=policy.model.dtype
    )
    place(model, policy.device)
    if tuning:
        tune(model, tuning, policy.bf16)
    return model


def steps_of(rollouts: Sequence[Rollout]) -> Iterator[list[Turn]]:
    """The turns that can be generated together: each step's commands, then all the answers."""
    commands = [each.turns[: len(each.episode.steps)] for each in rollouts]
    for step in range(max(map(len, commands))):
        yield [turns[step] for turns in commands if step < len(turns)]
    yield [turn for each in rollouts for turn in each.turns[len(each.episode.steps) :]]


def left_padded(rows: Sequence[Sequence[int]], device: torch.device) -> dict[str, Tensor]:
    width = max(map(len, rows))
    tokens = [[0] * (width - len(row)) + list(row) for row in rows]
    mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
    return {
        "input_ids": torch.tensor(tokens, device=device),
        "attention_mask": torch.tensor(mask, device=device),
    }


def batched_generate(model: Any, rollouts: Sequence[Rollout], size: int) -> float:
    """Seconds to write the very same tokens. It is charged for neither grammar nor browser."""
    started = time.perf_counter()
    for turns in steps_of(rollouts):
        turns = sorted(turns, key=lambda turn: len(turn.prompt))
        for start in range(0, len(turns), size):
            _generate(model, turns[start : start + size])
    return time.perf_counter() - started


def _generate(model: Any, turns: Sequence[Turn]) -> None:
    inputs = left_padded([turn.prompt for turn in turns], model.device)

    def dictate(tokens: Tensor, scores: Tensor) -> Tensor:
        at = tokens.shape[1] - inputs["input_ids"].shape[1]
        scores[range(len(turns)), [t.action[min(at, len(t.action) - 1)] for t in turns]] = 1e4
        return scores

    longest = max(len(turn.action) for turn in turns)
    processors = LogitsProcessorList([dictate])
    model.generate(
        **inputs,
        max_new_tokens=longest,
        do_sample=False,
        logits_processor=processors,
        pad_token_id=0,
    )


def continuous_generate(model: Any, rollouts: Sequence[Rollout]) -> float:
    """Seconds for transformers' continuous batching to write as many tokens after each prompt."""
    config = GenerationConfig(do_sample=False, eos_token_id=-1, pad_token_id=0)
    with model.continuous_batching_context_manager(generation_config=config) as manager:
        started = time.perf_counter()
        for turns in steps_of(rollouts):
            for turn in turns:
                manager.add_request(list(turn.prompt), max_new_tokens=len(turn.action))
            for _ in turns:
                result = manager.get_result(timeout=600)
                if result is None or result.error:
                    raise RuntimeError(result.error if result else "it stalled")
        return time.perf_counter() - started


def plain_ppo_update(
    policy: Policy, rollouts: Sequence[Rollout], scores: Sequence[float], settings: PPOSettings
) -> float:
    """Seconds for one update with a padded row for each turn, and a shared value model."""
    model, reference = stock_model(policy, settings), stock_model(policy)
    value = SharedValue(policy).model
    rollouts = [replace(e, turns=[t for t in e.turns if t.decisions]) for e in rollouts]
    weights = [*trainable(model).values(), *value.parameters()]
    optimizer = torch.optim.Adam(weights, settings.learning_rate, fused=True)
    turns = sorted((t for each in rollouts for t in each.turns), key=lambda t: len(t.prompt))
    batches = [turns[start : start + MICRO_BATCH] for start in range(0, len(turns), MICRO_BATCH)]

    started = time.perf_counter()
    with torch.no_grad():
        old, fixed = (
            {
                turn: read
                for batch in batches
                for turn, read in _read(each, batch, policy.bf16).items()
            }
            for each in (model, reference)
        )
        log_ratios = [torch.cat([old[t][0] - fixed[t][0] for t in e.turns]) for e in rollouts]
        groups, targets = [each.group for each in rollouts], {}
        rewards = token_rewards(scores, log_ratios, groups, settings.kl_coefficient)
        for rollout, reward in zip(rollouts, rewards, strict=True):
            values = torch.cat([value(fixed[turn][1])[:, 0] for turn in rollout.turns])
            advantages = gae(reward, values, settings.gamma, settings.gae_lambda)
            columns = torch.stack([advantages, advantages + values])
            parts = columns.split([len(turn.decisions) for turn in rollout.turns], dim=1)
            targets.update(zip(rollout.turns, parts, strict=True))
    for batch in batches:
        losses = [
            clipped_loss(log_probs, old[turn][0], targets[turn][0], settings.clip)
            + (value(fixed[turn][1])[:, 0] - targets[turn][1]).square()
            for turn, (log_probs, _) in _read(model, batch, policy.bf16).items()
        ]
        torch.cat(losses).sum().backward()
    torch.nn.utils.clip_grad_norm_(weights, 1.0)
    optimizer.step()
    return time.perf_counter() - started


def _read(model: Any, turns: Sequence[Turn], bf16: bool) -> dict[Turn, tuple[Tensor, Tensor]]:
    """The log-probability and hidden state at each decision. Prompts get no logits."""
    inputs = left_padded([[*turn.prompt, *turn.action[:-1]] for turn in turns], model.device)
    positions = (inputs["attention_mask"].cumsum(-1) - 1).clamp(min=0)
    with torch.autocast(model.device.type, torch.bfloat16, enabled=bf16):
        output = model(
            **inputs,
            position_ids=positions,
            logits_to_keep=max(len(turn.action) for turn in turns),
            output_hidden_states=True,
            use_cache=False,
        )
    read = {}
    for turn, logits, hidden in zip(turns, output.logits, output.hidden_states[-1], strict=True):
        at = [each.index - len(turn.action) for each in turn.decisions]
        masks, temperatures = zip(
            *((e.allowed, e.temperature) for e in turn.decisions), strict=True
        )
        log_probs = log_softmax(logits[at].float(), masks, temperatures)
        read[turn] = log_probs[range(len(at)), [turn.action[i] for i in at]], hidden[at].float()
    return read
