"""Choosing where calls could stand, and sampling them (the paper's "Sampling API Calls")."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

import torch
from torch import Tensor

from ...data.runtime.progress import note
from ...policy.engine.tree import KeyValueCache, TokenTree
from ...policy.grammar import Constraint, GrammarError, forced_token, unpack
from ...policy.model import Policy
from ...tools.inline import INPUT
from ...tools.inline_decoding import spell, start_token
from .prompting import annotation_prompt, call_grammar
from .reading import Words, log_probs_at
from .settings import AnnotationSettings, Thresholds


@dataclass(eq=False)
class Position:
    """A place in the model's copy of a text, and the calls sampled there."""

    tree: TokenTree
    slot: int  # the token before it
    offset: int
    grammar: str | None
    random: Random
    samples: Counter[str] = field(default_factory=Counter)


@dataclass
class Branch:
    """The samples at one position that have agreed so far."""

    position: Position
    tokens: list[int]
    count: int
    constraint: Constraint | None


def read_few_shot(policy: Policy, few_shot: str) -> TokenTree:
    """The prompt's keys and values, which every text's tree then inherits."""
    tree = TokenTree(policy.encode_prompt(few_shot), KeyValueCache())
    next(log_probs_at(policy, [(tree, [tree.root])]))
    return tree


def choose_positions(
    policy: Policy,
    tool: str,
    few_shot: str,
    shared: TokenTree,
    texts: Sequence[str],
    thresholds: Thresholds,
    settings: AnnotationSettings,
    seed: int,
) -> list[list[Position]]:
    """In each text, the k likeliest places for the start token, of those above τ_s."""
    start, candidates, wanted = start_token(policy), [], []
    for text in texts:
        words = Words.of(policy, text)
        prompt = f"{annotation_prompt(few_shot, text)} {words.first}"
        tree = TokenTree(policy.encode_prompt(prompt), KeyValueCache())
        tree.inherit(shared)
        slots = tree.predictors(words.tokens)
        places = []
        for offset, index in words.positions.items():
            before = policy.codec.defuse(text[:offset])
            grammar = call_grammar(tool, before) if settings.grammar else None
            # A bracket of the text's own is likely only because it is being copied.
            if words.tokens[index] != start and (grammar or not settings.grammar):
                # Its own generator, so that a resumed run samples what a whole one would.
                random = Random(f"{seed} {tool} {offset} {text}")
                places.append(Position(tree, slots[index], offset, grammar, random))
        candidates.append(places)
        if places:
            wanted.append((tree, [place.slot for place in places]))

    probabilities = (each[:, start].exp().tolist() for each in log_probs_at(policy, wanted))
    return [
        _likeliest(places, next(probabilities), thresholds) if places else []
        for places in candidates
    ]


def _likeliest(places: list[Position], chances: list[float], limits: Thresholds) -> list[Position]:
    ranked = sorted(zip(places, chances, strict=True), key=lambda pair: -pair[1])
    return [place for place, p in ranked[: limits.positions] if p > limits.min_start_probability]


def sample_calls(
    policy: Policy, positions: Sequence[Position], samples: int, settings: AnnotationSettings
) -> None:
    """Fills in each position's m samples. Those that begin alike are read once."""
    start, codec = start_token(policy), policy.codec
    branches = [
        Branch(each, [], samples, codec.constraint(each.grammar) if each.grammar else None)
        for each in positions
    ]
    while branches := [each for each in branches if _advance(policy, each, settings)]:
        by_tree: dict[TokenTree, list[Branch]] = {}
        for branch in branches:
            by_tree.setdefault(branch.position.tree, []).append(branch)
        wanted = [(tree, [_slot(each, start) for each in own]) for tree, own in by_tree.items()]
        branches = [
            child
            for own, rows in zip(by_tree.values(), log_probs_at(policy, wanted), strict=True)
            for branch, row in zip(own, rows, strict=True)
            for child in _fork(branch, row / settings.temperature)
        ]


def _advance(policy: Policy, branch: Branch, settings: AnnotationSettings) -> bool:
    """Takes forced tokens up to the next choice. A branch that ends first is recorded."""
    while True:
        text = spell(policy, branch.tokens)
        has_ended = branch.tokens[-1:] == [policy.codec.end] or re.search(r"[\]\n]", text)
        if has_ended or len(branch.tokens) >= settings.max_call_tokens:
            branch.position.samples[text] += branch.count
            return False
        try:
            token = forced_token(branch.constraint and branch.constraint.allowed())
        except GrammarError as error:
            note(f"warning: a sampled call was left out, as {error}")
            return False
        if not branch.constraint or token is None:
            return True
        branch.tokens.append(token)
        branch.constraint.take(token)


def _slot(branch: Branch, start: int) -> int:
    slot = branch.position.slot
    for token in (start, *branch.tokens):
        slot = branch.position.tree.child(slot, token)
    return slot


def _fork(branch: Branch, logits: Tensor) -> list[Branch]:
    """Draws a next token for each of the branch's samples."""
    allowed = unpack([branch.constraint.allowed() if branch.constraint else None], len(logits))
    tokens = torch.from_numpy(allowed[0].nonzero()[0])
    weights = logits.cpu()[tokens].double().softmax(-1).tolist()
    drawn = branch.position.random.choices(tokens.tolist(), weights, k=branch.count)
    children = []
    for token, count in Counter(drawn).items():
        constraint = branch.constraint and Constraint(branch.constraint.matcher.deep_copy())
        if constraint:
            constraint.take(token)
        children.append(Branch(branch.position, [*branch.tokens, token], count, constraint))
    return children


def parse_call(tool: str, sample: str) -> str | None:
    """The input of a sampled call. None if it never closes, or names another tool."""
    found = re.match(rf"{re.escape(tool)}\(({INPUT})\)\]", sample)
    return found[1] if found else None
