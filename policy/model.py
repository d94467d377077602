"""A causal language model, loaded to act."""

from collections.abc import Sequence
from copy import copy, deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM

from ..data.errors import UserError
from ..data.runtime.progress import note
from ..data.runtime.ranks import is_main
from .checkpoint import check_policy, load_tokenizer, pretrained, read_card
from .engine.attention import ATTENTION
from .engine.onednn import use_packed_weights
from .engine.tree import KeyValueCache, TokenTree, read_trees
from .fitting.tuning import save_model
from .grammar import ActionCodec
from .hardware import choose_device, is_sharded, place, uses_bf16
from .settings import HardwareSettings


class Policy:
    """Weights that will be trained stay in fp32, and only the arithmetic is in bf16."""

    def __init__(
        self, name: str | Path, hardware: HardwareSettings | None = None, *, train: bool = False
    ) -> None:
        check_policy(name)
        hardware = hardware or HardwareSettings()
        self.device = choose_device(hardware)
        self.bf16 = uses_bf16(hardware)
        dtype = torch.bfloat16 if self.bf16 and not train else torch.float32
        self.model: Any = pretrained(AutoModelForCausalLM, name, dtype=dtype)
        place(self.model, self.device)
        self.tokenizer: Any = load_tokenizer(name)
        self.card = read_card(name)
        config = self.model.config.get_text_config()
        self.depth: int = config.num_hidden_layers
        self.context: int = getattr(config, "max_position_embeddings", 2**20)
        if self.tokenizer.eos_token_id is None or not self._switch_to_trees():
            raise UserError(
                f"{name} cannot be a policy: the sampler does not support its architecture"
            )
        use_packed_weights(self.model, self.bf16)
        self.codec = ActionCodec(self.tokenizer, config.vocab_size)
        self._has_shortened = False

    @torch.no_grad()
    def _switch_to_trees(self) -> bool:
        """False unless every layer takes our attention, and reads a tree as it does a row."""
        row = self.tokenizer.encode("Why is the sky blue, and why is grass green?")
        plain = self.model(torch.tensor([row], device=self.device)).logits[0, -1]
        cache = KeyValueCache()
        tree = TokenTree(row[:2], cache)
        tree.predictors(row[::-1])
        slot = tree.predictors([*row[2:], 0])[-1]
        try:
            self.model.set_attn_implementation(ATTENTION)
            branched = read_trees(self.model, [(tree, slot)])[0]
        except (TypeError, ValueError):
            return False
        tolerance = 0.2 if plain.dtype == torch.bfloat16 else 1e-3
        agrees = (plain - branched).float().std() <= tolerance * plain.float().std()
        return bool(agrees) and len(cache.buffers) == self.depth

    def encode_prompt(self, text: str, room: int = 0) -> list[int]:
        """Text is only ever text: a page that spells a control token does not produce one.

        A quarter of the context, or `room` if that is more, is kept for the action. A prompt that
        does not fit loses its middle, which leaves the question and the end of the page.
        """
        tokens = self.tokenizer.encode(text, split_special_tokens=True, verbose=False)
        limit = self.context - max(self.context // 4, room)
        if len(tokens) <= limit:
            return tokens
        if not self._has_shortened:
            note(f"warning: prompts over {limit} tokens are too long, and lose their middle")
            self._has_shortened = True
        return tokens[: limit // 4] + tokens[limit // 4 - limit :]

    def logits(self, wanted: Sequence[tuple[TokenTree, int]]) -> Tensor:
        """[len(wanted), vocabulary]: what follows each of these slots."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16):
            return read_trees(self.model, wanted).float()

    def twin(self) -> "Policy":
        """A copy with trainable weights of its own. The frozen ones are shared, not copied."""
        frozen = [each for each in self.model.parameters() if not each.requires_grad]
        twin = copy(self)
        twin.model = deepcopy(self.model, {} if is_sharded() else {id(w): w for w in frozen})
        return twin

    def save(self, folder: Path) -> None:
        """All ranks must call this."""
        save_model(self.model, folder)
        if is_main():
            self.tokenizer.save_pretrained(folder)
            self.card.save(folder)
