"""Samples one action for each of many prompts, in step."""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from random import Random

import torch
from torch import Tensor

from ...data.runtime.progress import note
from ..grammar import GrammarError, forced_token, is_free_text
from ..model import Policy
from ..prompts import Prompt
from ..settings import SamplerSettings
from ..turns import Decision, Turn, log_softmax
from .attention import FEW_QUERIES, LEAST_CROWD
from .choice import Engine
from .tree import KeyValueCache, TokenTree, common_prefix

# Small passes stay in a processor's cache; a GPU wants large ones.
TOKENS_PER_PASS = {"cpu": 640, "mps": 4096, "cuda": 16384}
MAX_GUESS = 16
COMMAND_CHOICES = 3  # a click or a quote seldom takes more

State = tuple[TokenTree, int]


class PromptMemory:
    """The last call's prompts, so that the next reads only what is new in its own.

    It is valid for one policy, for as long as the weights do not change.
    """

    def __init__(self) -> None:
        self.trees: list[TokenTree] = []
        self.awaited: set[tuple[int, ...]] = set()  # prompts that a later call will go on from

    def share_prefixes(
        self, trees: Iterable[TokenTree], engine: Engine, unread: Iterable[tuple[int, ...]] = ()
    ) -> None:
        """Each tree inherits from the nearest of those remembered, and those before it.

        An `unread` prompt's action was forced, so what follows it will need an older tree.
        """
        known, self.trees = sorted(self.trees, key=attrgetter("prompt")), list(trees)
        needed = (_nearest(known, prompt) for prompt in (*self.awaited, *unread))
        kept = list(dict.fromkeys(filter(None, needed)))
        for tree in kept:
            engine.set_aside(tree)
        for tree in self.trees:
            if donor := _nearest(known, tree.prompt):
                tree.inherit(donor)
            insort(known, tree, key=attrgetter("prompt"))
        self.trees += kept


def _nearest(ordered: Sequence[TokenTree], prompt: tuple[int, ...]) -> TokenTree | None:
    at = bisect(ordered, prompt, key=attrgetter("prompt"))
    neighbours = ordered[max(at - 1, 0) : at + 1]
    return max(neighbours, key=lambda each: common_prefix(each.prompt, prompt), default=None)


class Draft:
    """An action being written."""

    def __init__(self, policy: Policy, prompt: Prompt, tree: TokenTree, random: Random) -> None:
        self.turn = Turn(tree.prompt)
        self.tree, self.slot = tree, tree.root
        self.random = random
        self.codec = policy.codec
        self.max_choices: int | None = prompt.max_choices
        self.closing = prompt.closing
        self.room = policy.context - len(self.turn.prompt)
        self.constraint = policy.codec.constraint(prompt.grammar) if prompt.grammar else None
        self.allowed: bytes | None = None
        self.unplaced: list[int] = []
        self.unread: list[int] = []  # the slots of the forced tokens before this one
        self.is_finished = False
        self.advance()
        self.unread = []  # these go with the prompt

    @property
    def state(self) -> State:
        return self.tree, self.slot

    def append(self, token: int) -> None:
        self.turn.action.append(token)
        self.unplaced.append(token)
        if self.constraint:
            self.constraint.take(token)

    def advance(self) -> None:
        """Takes forced tokens up to the next choice, or to the action's end."""
        while self.turn.action[-1:] != [self.codec.end] and len(self.turn.action) < self.room:
            try:
                self.allowed = self.constraint.allowed() if self.constraint else None
            except GrammarError as error:
                note(f"warning: an action was cut short, as {error}")
                break
            if (token := forced_token(self.allowed)) is not None:
                self.append(token)
            elif len(self.turn.decisions) == self.max_choices:
                if not (self.closing and self.constraint) or self.constraint.is_complete:
                    break
                self.constraint, self.max_choices = self.codec.constraint(self.closing), None
            else:
                # Only now are the tokens worth reading: those after the last choice never are.
                slots = []
                for token in self.unplaced:
                    self.slot = self.tree.child(self.slot, token)
                    slots.append(self.slot)
                self.unplaced, self.unread = [], slots[:-1]
                return
        self.is_finished = True

    def next_in_step(self) -> State:
        """One token on from the last call: a forced one, or the one before a choice."""
        return (self.tree, self.unread.pop(0)) if self.unread else self.state

    def likely_states(self, most: int) -> list[State]:
        """This state and, if the action is copying from its prompt, those that would follow.

        Reading them in one pass changes no sample: each token is still drawn in its turn.
        """
        slots, action = [self.slot], self.turn.action
        is_writing = len(self.turn.decisions) > COMMAND_CHOICES  # as a query of words in view is
        if self.allowed is None or is_free_text(self.allowed) or is_writing:
            most = min(self.room - len(action) - 1, most)
            for token in copied_next(self.turn.prompt, action)[:most]:
                slots.append(self.tree.child(slots[-1], token))
        return [(self.tree, slot) for slot in slots]


def copied_next(prompt: Sequence[int], action: Sequence[int]) -> Sequence[int]:
    """What follows the action's last tokens in the prompt: twice as many as have matched."""
    text, tail = "".join(map(chr, prompt)), "".join(map(chr, action[-MAX_GUESS // 2 :]))
    for length in range(len(tail), 1, -1):
        if (at := text.find(tail[-length:])) >= 0:
            return prompt[at + length : at + 3 * length]
    return ()


def passes(drafts: list[Draft], policy: Policy) -> Iterator[tuple[list[Draft], list[State]]]:
    """For each forward pass, the drafts that can choose after it and the states to read."""
    if policy.engine.shares_prefixes:
        yield from _tree_passes(drafts, TOKENS_PER_PASS[policy.device.type])
        return
    states = [each.next_in_step() if policy.engine.in_step else each.state for each in drafts]
    ready = [each for each, state in zip(drafts, states, strict=True) if state == each.state]
    yield ready, list(dict.fromkeys(states))


def _tree_passes(drafts: list[Draft], max_tokens: int) -> Iterator[tuple[list[Draft], list[State]]]:
    """Trees keep their order, as one may inherit from another before it."""
    by_tree: dict[TokenTree, list[Draft]] = defaultdict(list)
    for draft in drafts:
        by_tree[draft.tree].append(draft)
    # In a crowd, a longer guess would take a tree out of the one call that attends for all.
    most = FEW_QUERIES - 1 if len(by_tree) >= LEAST_CROWD else MAX_GUESS
    group, states, size = [], [], 0
    for tree, sharers in by_tree.items():
        distinct = {draft.slot: draft for draft in sharers}.values()
        likely = [state for draft in distinct for state in draft.likely_states(most)]
        if group and size + tree.unread > max_tokens:
            yield group, states
            group, states, size = [], [], 0
        group, states, size = group + sharers, states + likely, size + tree.unread
    yield group, states


def draw(drafts: Sequence[Draft], stratify: bool) -> list[float]:
    """A uniform number for each draft, from its own generator.

    Stratified, the k drafts in one state get evenly spaced numbers in random order. Each is still
    uniform, but a token of probability p goes to kp of them (rounded), not to a random count.
    """
    numbers = [draft.random.random() for draft in drafts]
    if stratify:
        peers: dict[State, list[int]] = defaultdict(list)
        for row in sorted(range(len(drafts)), key=numbers.__getitem__):
            peers[drafts[row].state].append(row)
        for rows in peers.values():
            offset = drafts[min(rows)].random.random()
            for rank, row in enumerate(rows):
                numbers[row] = (rank + offset) / len(rows)
    return numbers


def choose(
    drafts: Sequence[Draft], logits: Tensor, read: dict[State, int], settings: SamplerSettings
) -> None:
    """One token for each draft, from its state's row of `logits`."""
    masks = {draft.state: draft.allowed for draft in drafts}
    rows = {state: row for row, state in enumerate(masks)}
    temperatures = [temperature_at(allowed, settings) for allowed in masks.values()]
    own = logits[torch.tensor([read[state] for state in masks], device=logits.device)]
    log_probs = log_softmax(own, list(masks.values()), temperatures)
    places = [rows[draft.state] for draft in drafts]
    tokens = _drawn(log_probs, places, draw(drafts, settings.stratify))
    chosen = log_probs[places, tokens].tolist()
    for draft, row, token, log_prob in zip(drafts, places, tokens, chosen, strict=True):
        decision = Decision(len(draft.turn.action), masks[draft.state], temperatures[row], log_prob)
        draft.turn.decisions.append(decision)
        draft.append(token)
        draft.advance()


def _drawn(log_probs: Tensor, rows: list[int], numbers: list[float]) -> list[int]:
    """For each uniform number, the token at that point of its row's distribution."""
    log_probs = log_probs.cpu() if log_probs.is_mps else log_probs  # it has no float64
    # On a CPU, exp is five times as slow as softmax when most results underflow.
    cumulative = log_probs.softmax(-1).cumsum(-1, dtype=torch.float64)
    table: list[list[float]] = [[] for _ in range(len(log_probs))]
    columns = []
    for row, number in zip(rows, numbers, strict=True):
        columns.append(len(table[row]))
        table[row].append(number)
    width = max(columns) + 1
    padded = [each + [0] * (width - len(each)) for each in table]
    targets = cumulative.new_tensor(padded) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, targets, right=True)[rows, columns].tolist()


def temperature_at(allowed: bytes | None, settings: SamplerSettings) -> float:
    for_text = settings.text_temperature or settings.temperature
    return for_text if is_free_text(allowed) else settings.temperature


@torch.inference_mode()
def sample_turns(
    policy: Policy,
    prompts: Sequence[Prompt],
    randoms: Sequence[Random],
    settings: SamplerSettings,
    memory: PromptMemory | None = None,
) -> list[Turn]:
    """What prompts have in common is read once, and so is what their actions have in common."""
    trees = {
        prompt: TokenTree(prompt.tokens or policy.encode_prompt(prompt.text), KeyValueCache())
        for prompt in dict.fromkeys(prompts)
    }
    drafts = [
        Draft(policy, prompt, trees[prompt], random)
        for prompt, random in zip(prompts, randoms, strict=True)
    ]
    unfinished: dict[TokenTree, list[Draft]] = defaultdict(list)
    for draft in drafts:
        if not draft.is_finished:
            unfinished[draft.tree].append(draft)
    unread = [tree.prompt for p, tree in trees.items() if p.tokens and tree not in unfinished]
    (memory or PromptMemory()).share_prefixes(unfinished, policy.engine, unread)
    longest = max((len(tree.prompt) for tree in unfinished), default=1)
    size = policy.engine.rows_at_once(policy.device, longest, settings.batch_size)
    part: list[Draft] = []
    for left, sharers in zip(reversed(range(len(unfinished))), unfinished.values(), strict=True):
        part += sharers
        if len(part) >= size or not left:
            _write(part, policy, settings)
            policy.engine.finish(part[0].tree)
            part = []
    return [draft.turn for draft in drafts]


def _write(drafts: list[Draft], policy: Policy, settings: SamplerSettings) -> None:
    while drafts := [draft for draft in drafts if not draft.is_finished]:
        for group, states in passes(drafts, policy):
            logits, read = policy.logits(states), {state: row for row, state in enumerate(states)}
            while group := [d for d in group if not d.is_finished and d.state in read]:
                choose(group, logits, read, settings)
