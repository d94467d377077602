"""A tiny model whose tokenizer, like a real one, has a token for the start of a call."""

import shutil

import pytest

from webgpt.policy import HardwareSettings, Policy
from webgpt.training.toolformer.prompting import PAPER_TOOLS, few_shot_prompt


@pytest.fixture(scope="session")
def caller(tiny_model, starter_questions, tmp_path_factory):
    from tokenizers import ByteLevelBPETokenizer
    from transformers import PreTrainedTokenizerFast

    bpe = ByteLevelBPETokenizer()
    texts = [
        *map(few_shot_prompt, PAPER_TOOLS),
        ") → 1",
        *(q.question for q in starter_questions[::3]),
    ]
    bpe.train_from_iterator(texts * 2, 1000, special_tokens=["<|im_end|>"], show_progress=False)
    folder = tmp_path_factory.mktemp("caller") / "model"
    shutil.copytree(tiny_model, folder)
    PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token="<|im_end|>", pad_token="<|im_end|>"
    ).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session", params=["tree", "stock"])
def policy(caller, request):
    return Policy(caller, HardwareSettings(precision="fp32", engine=request.param))


@pytest.fixture(scope="session")
def plain_model(caller):
    """The same weights in plain transformers, with none of our attention, trees or caches."""
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(caller).requires_grad_(False)
