"""Tiny models built from configs, a tiny run, and the command line in this process."""

import gc
import io
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import pytest

from webgpt.data import BrowserSettings
from webgpt.data.starter_set import STARTER_PAGES, STARTER_QUESTIONS

SLOWEST = {"test_ranks.py", "test_run.py", "test_smoke.py", "test_learning.py", "test_survival.py"}


def pytest_collection_modifyitems(items):
    """Slow files start first, so that no test process idles at the end."""
    items.sort(key=lambda item: item.path.name not in SLOWEST)


def pytest_collection_finish():
    """Trainers collect garbage often, and would walk every imported object each time."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Every check keeps its verdicts, which do not belong in a developer's cache."""
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("WEBGPT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def forget_parts(monkeypatch):
    """The next test starts as a new process would, without the parts that this one registers."""
    monkeypatch.setattr("webgpt.data.runtime.registry._USERS", {})


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str


def run_cli(*arguments, ok=True):
    from webgpt.cli.main import main

    out, err, code = io.StringIO(), io.StringIO(), 0
    argv = patch.object(sys, "argv", ["webgpt", *map(str, arguments)])
    with argv, redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
    if isinstance(code, str):  # as the interpreter would
        err.write(code + "\n")
        code = 1
    assert (code == 0) == ok, err.getvalue()
    return Result(code, out.getvalue(), err.getvalue())


@pytest.fixture(scope="session")
def webgpt():
    """`webgpt("train", "bc", ...)` asserts success; with `ok=False` it asserts failure."""
    return run_cli


def starter_text():
    return [
        re.sub(r"<[^>]+>", "", path.read_text()) for path in sorted(STARTER_PAGES.rglob("*.html"))
    ]


@pytest.fixture(scope="session")
def make_model(tmp_path_factory):
    """Saves a random causal model of any family, with a small tokenizer whose pad is its EOS."""
    from tokenizers import ByteLevelBPETokenizer
    from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast, set_seed

    bpe = ByteLevelBPETokenizer()
    layout = "♦Question ♦Quotes ♦Past actions ♦Title ♦Scrollbar: ♦Text ♦Actions left: ♦Next action"
    commands = "\nSearch \nClicked on link \nQuote: \nEnd: Answer 【0†】■[1]"
    bpe.train_from_iterator(
        starter_text() + [layout, commands] * 100,
        vocab_size=1000,
        special_tokens=["<|im_end|>"],
        show_progress=False,
    )
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token="<|im_end|>", pad_token="<|im_end|>"
    )

    def make(family, *, normalizer=None, chat_template=None, **settings):
        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
        if family != "gpt2":
            sizes |= {"intermediate_size": 64, "num_key_value_heads": 2}
        ids = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
        config = AutoConfig.for_model(family, vocab_size=len(tokenizer), **ids | sizes | settings)
        folder = tmp_path_factory.mktemp(family)
        set_seed(0)
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.backend_tokenizer.normalizer, tokenizer.chat_template = normalizer, chat_template
        tokenizer.save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_model(make_model):
    return make_model("llama", max_position_embeddings=4096, initializer_range=0.1)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from transformers import BertConfig, BertModel, BertTokenizer, set_seed

    words = sorted(set(re.findall(r"\w+|\S", " ".join(starter_text()).lower())))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=128,
        initializer_range=0.2,
    )
    folder = tmp_path_factory.mktemp("bert")
    set_seed(0)
    BertModel(config).save_pretrained(folder)
    BertTokenizer({token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def make_classifier(tmp_path_factory, tiny_encoder):
    """Saves a random cross-encoder, given each label's bias. A `flat` one gives only that."""
    import torch
    from transformers import AutoTokenizer, BertForSequenceClassification, set_seed

    def make(flat=False, **biases):
        set_seed(0)
        labels = dict(enumerate(biases))
        model = BertForSequenceClassification.from_pretrained(tiny_encoder, id2label=labels)
        model.classifier.bias.data = torch.tensor([float(each) for each in biases.values()])
        model.classifier.weight.data *= not flat
        folder = tmp_path_factory.mktemp("classifier")
        model.save_pretrained(folder)
        AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_reranker(make_classifier):
    """It finds everything relevant, in no useful order."""
    return make_classifier(relevance=10)


@pytest.fixture(scope="session")
def flat_reranker(make_classifier):
    """It scores everything 10. So shared words alone decide the order."""
    return make_classifier(flat=True, relevance=10)


@pytest.fixture(scope="session")
def tiny_judge(make_classifier):
    """It finds everything supported."""
    return make_classifier(entailment=10, neutral=0, contradiction=0)


@pytest.fixture(scope="session")
def tiny_rag(tiny_model, tiny_reranker, tiny_judge):
    """Arguments that make the untrained system tiny."""
    settings = ["--set", f"judge={tiny_judge}", "--set", f"browser.reranker={tiny_reranker}"]
    return ["--model", tiny_model, *settings]


@pytest.fixture(scope="session")
def starter_corpus(tmp_path_factory):
    from webgpt.env import build_corpus

    folder = tmp_path_factory.mktemp("starter") / "corpus"
    build_corpus([STARTER_PAGES], folder)
    return folder


@pytest.fixture(scope="session")
def starter_questions():
    from webgpt.data.importers.questions import read_questions

    return read_questions(STARTER_QUESTIONS)


@pytest.fixture(scope="session")
def small_view():
    return BrowserSettings(
        window_lines=6, results=2, snippet_chars=60, max_actions=6, max_quotes=2, censor=False
    )


@pytest.fixture(scope="session")
def tiny_baseline(tiny_model, flat_reranker, tiny_judge):
    """Overrides without which any recipe would fetch the default writer, judge and reranker."""
    return [
        f"rag.model={tiny_model}",
        f"rag.judge={tiny_judge}",
        f"rag.browser.reranker={flat_reranker}",
        "rag.sentences=1",
        "browser.reranker=none",
    ]


@pytest.fixture(scope="session")
def tiny_settings(tiny_model, tiny_baseline):
    """Arguments that shrink the starter recipe to a few seconds."""
    settings = [
        f"model={tiny_model}",
        "reward_model=none",
        "browser.not_found=false",
        "browser.max_actions=7",
        "browser.max_quotes=2",
        "browser.max_quote_chars=400",
        "hardware.precision=fp32",
        "sampler.guided=true",
        "sampler.max_command_tokens=8",
        "sampler.max_answer_tokens=10",
        "sampler.text_temperature=1",
        "data.derive=20",
        "bc.epochs=3",
        "bc.learning_rate=1e-2",
        "bc.micro_batch_size=4",
        "bc.trainable_layers=none",
        "comparisons.questions=8",
        "ppo.iterations=2",
        "ppo.questions=2",
        "evaluation.questions=8",
        "evaluation.n=4",
        "decline=false",  # the tiny policy's quotes are all beside the point
        *tiny_baseline,
    ]
    return [part for setting in settings for part in ("--set", setting)]


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, tiny_settings):
    """A finished run. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("runs") / "tiny run é"
    run_cli("run", "--out", folder, *tiny_settings)
    return folder
