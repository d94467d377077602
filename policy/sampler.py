"""Samples one action for each of many prompts, in step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

import torch

from .grammar import forced_token, is_free_text
from .model import Policy
from .prompts import Prompt
from .settings import SamplerSettings
from .tree import KeyValueCache, TokenTree
from .turns import Decision, Turn, log_softmax

# Small passes stay in a processor's cache; a GPU wants large ones.
TOKENS_PER_PASS = {"cpu": 640, "cuda": 16384}


class Draft:
    """An action being written."""

    def __init__(self, policy: Policy, prompt: Prompt, tree: TokenTree, random: Random) -> None:
        self.turn = Turn(tuple(tree.tokens[: tree.root + 1]))
        self.tree, self.slot = tree, tree.root
        self.random = random
        self.codec = policy.codec
        self.max_choices: int | None = prompt.max_choices
        self.closing = prompt.closing
        self.room = policy.context - len(self.turn.prompt)
        self.constraint = policy.codec.constraint(prompt.grammar) if prompt.grammar else None
        self.allowed: bytes | None = None
        self.unplaced: list[int] = []

    def append(self, token: int) -> None:
        self.turn.action.append(token)
        self.unplaced.append(token)
        if self.constraint:
            self.constraint.take(token)

    def advance(self) -> bool:
        """Takes forced tokens up to the next choice. False if the action ends before one."""
        while self.turn.action[-1:] != [self.codec.end] and len(self.turn.action) < self.room:
            self.allowed = self.constraint.allowed() if self.constraint else None
            if (token := forced_token(self.allowed)) is not None:
                self.append(token)
            elif len(self.turn.decisions) == self.max_choices:
                if not (self.closing and self.constraint) or self.constraint.is_complete:
                    break
                self.constraint, self.max_choices = self.codec.constraint(self.closing), None
            else:
                # Only now are the tokens worth reading: those after the last choice never are.
                for token in self.unplaced:
                    self.slot = self.tree.child(self.slot, token)
                self.unplaced = []
                return True
        return False


def passes(drafts: Sequence[Draft], max_tokens: int) -> Iterator[list[Draft]]:
    by_tree: dict[TokenTree, list[Draft]] = defaultdict(list)
    for draft in drafts:
        by_tree[draft.tree].append(draft)
    group, size = [], 0
    for tree, sharers in by_tree.items():
        if group and size + tree.unread > max_tokens:
            yield group
            group, size = [], 0
        group += sharers
        size += tree.unread
    yield group


def draw(drafts: Sequence[Draft], stratify: bool) -> list[float]:
    """A uniform number for each draft, from its own generator.

    Stratified, the k drafts in one state get evenly spaced numbers in random order. Each is still
    uniform, but a token of probability p goes to kp of them (rounded), not to a random count.
    """
    numbers = [draft.random.random() for draft in drafts]
    if stratify:
        peers: dict[tuple[TokenTree, int], list[int]] = defaultdict(list)
        for row in sorted(range(len(drafts)), key=numbers.__getitem__):
            peers[drafts[row].tree, drafts[row].slot].append(row)
        for rows in peers.values():
            offset = drafts[min(rows)].random.random()
            for rank, row in enumerate(rows):
                numbers[row] = (rank + offset) / len(rows)
    return numbers


def choose(policy: Policy, drafts: Sequence[Draft], settings: SamplerSettings) -> None:
    """One token for each draft."""
    states = [(draft.tree, draft.slot) for draft in drafts]
    rows = {state: row for row, state in enumerate(dict.fromkeys(states))}
    logits = policy.logits(list(rows))[[rows[state] for state in states]]
    for_text = settings.text_temperature or settings.temperature
    temperatures = [
        for_text if is_free_text(draft.allowed) else settings.temperature for draft in drafts
    ]
    log_probs = log_softmax(logits, [draft.allowed for draft in drafts], temperatures)
    cumulative = log_probs.exp().double().cumsum(-1)
    uniform = cumulative.new_tensor(draw(drafts, settings.stratify))[:, None]
    tokens = torch.searchsorted(cumulative, uniform * cumulative[:, -1:], right=True)
    chosen = log_probs.gather(1, tokens)[:, 0].tolist()
    for row, (draft, token) in enumerate(zip(drafts, tokens[:, 0].tolist(), strict=True)):
        index = len(draft.turn.action)
        draft.turn.decisions.append(Decision(index, draft.allowed, temperatures[row], chosen[row]))
        draft.append(token)


@torch.no_grad()
def sample_turns(
    policy: Policy, prompts: Sequence[Prompt], randoms: Sequence[Random], settings: SamplerSettings
) -> list[Turn]:
    """Equal prompts are read once, and so are the tokens that their actions have in common."""
    encoded = [prompt.tokens or tuple(policy.encode_prompt(prompt.text)) for prompt in prompts]
    trees = {tokens: TokenTree(tokens, KeyValueCache()) for tokens in dict.fromkeys(encoded)}
    drafts = [
        Draft(policy, prompt, trees[tokens], random)
        for prompt, tokens, random in zip(prompts, encoded, randoms, strict=True)
    ]
    live = drafts
    while live := [draft for draft in live if draft.advance()]:
        for group in passes(live, TOKENS_PER_PASS[policy.device.type]):
            choose(policy, group, settings)
    return [draft.turn for draft in drafts]
