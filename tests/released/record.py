"""Records what a release offers and stores, into a folder named for its commit.

With that release installed, in its own checkout: python PATH/TO/record.py OUT
"""

import inspect
import json
import re
import runpy
import sys
import tarfile
import tempfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import typer.main

PACKAGES = "data env evaluation labeling policy reward tools tools.agent training"
PACKAGES += " training.toolformer"
SHRUNK = """model=model reward_model=none hardware.precision=fp32 sampler.max_command_tokens=8
sampler.max_answer_tokens=10 sampler.text_temperature=1 data.derive=20 bc.epochs=4
bc.learning_rate=2e-2 bc.trainable_layers=none comparisons.questions=8 ppo.iterations=1
ppo.questions=2 evaluation.questions=4 evaluation.n=2"""


def parameters(function):
    """Each is a name, how it may be passed, and whether it is required."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [[p.name, p.kind.name, p.default is p.empty and p.kind not in starred] for p in found]


def described(thing):
    if not inspect.isclass(thing):
        return {"": parameters(thing) if callable(thing) else None}
    ours = [each for each in thing.__mro__ if each.__module__.startswith("webgpt.")]
    members = sorted({name for each in ours for name in vars(each) if not name.startswith("_")})
    members = [name for name in members if not name.startswith("model_")]
    return {"": parameters(thing)} | {name: parameters(getattr(thing, name)) for name in members}


def offered_names(checkout):
    """Those that the packages list, and those that the docs and examples import."""
    packages = [f"webgpt.{each}" for each in PACKAGES.split()]
    names = {f"{each}:{name}" for each in packages for name in import_module(each).__all__}
    for path in [checkout / "README.md", *checkout.glob("docs/*.md"), *checkout.glob("examples/*")]:
        for module, listed in re.findall(r"(?m)^from (webgpt\S*) import (.*)", path.read_text()):
            names |= {f"{module}:{name}" for name in re.findall(r"\w+", listed)}
    return sorted(names)


def resolve(name):
    module, _, attribute = name.partition(":")
    return getattr(import_module(module), attribute)


def commands(command=None, path="webgpt"):
    """For each command: its arguments in order, and its flags. A star marks a required one."""
    from webgpt.cli.main import app

    command = command or typer.main.get_command(app)
    if hasattr(command, "commands"):
        found = (commands(each, f"{path} {name}") for name, each in command.commands.items())
        return {name: words for each in found for name, words in each.items()}
    spelt = ((word, each) for each in command.params for word in each.opts + each.secondary_opts)
    return {path: [word + "*" * each.required for word, each in spelt]}


def routes(app):
    paths = app.openapi()["paths"]
    return sorted(f"{method.upper()} {path}" for path in paths for method in paths[path])


def tiny_model():
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed

    bpe = ByteLevelBPETokenizer()
    texts = runpy.run_path("tests/conftest.py")["starter_text"]()
    commands = "♦\nSearch \nClicked on link \nQuote: \nEnd: Answer 【0†】■[1]"
    bpe.train_from_iterator(texts + [commands] * 100, 600, special_tokens=["<|im_end|>"])
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token="<|im_end|>", pad_token="<|im_end|>"
    )
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    ids = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    config = LlamaConfig(
        vocab_size=len(tokenizer), num_hidden_layers=1, tie_word_embeddings=True, **sizes, **ids
    )
    set_seed(0)
    return LlamaForCausalLM(config), tokenizer


def store_labels(helpers):
    """By scripted labelers, over HTTP. One demonstration is left half done."""
    from webgpt.env import Corpus, build_corpus
    from webgpt.labeling import Project

    Path("pages.jsonl").write_text("\n".join(map(json.dumps, helpers["PAGES"])))
    build_corpus([Path("pages.jsonl")], Path("corpus"))
    with Project(Path("labels"), create=True) as project:
        team = helpers["Team"](project, Corpus(Path("corpus")))
        team.add_questions(3)
        team.add_pairs(2)
        labeler = team.join("Script")
        labeler.demonstrate()
        labeler.next("demonstration")
        labeler.browse("Search tide", "Clicked on link 0", "Scrolled down 1", "Scrolled down 1")
        labeler.browse("Find in page: FACT  70", "Quote: Tide fact 70━sea.", "Top", "Back")
        labeler.browse("End: Answer")
        labeler.do("submit", draft={"answer": "It is about the sea [1]."})
        labeler.next()
        labeler.prefer("good")
        labeler.next("demonstration")
        labeler.browse("Search kelp", "Clicked on link 0")
        for what in ("demonstrations", "comparisons"):
            team.file(what)
        team.close()
    return routes(team.app)


def record(out):
    from webgpt.training import load_recipe, run_pipeline

    names = {name: described(resolve(name)) for name in offered_names(Path())}
    helpers, saved = runpy.run_path("tests/labeling/conftest.py"), tiny_model()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for each in saved:
            each.save_pretrained("model")
        run_pipeline(load_recipe("starter", SHRUNK.split()), Path("run"))
        surface = {"names": names, "commands": commands(), "routes": store_labels(helpers)}
        with tarfile.open(out / "stored.tar.xz", "w:xz") as archive:
            for name in ("run", "corpus", "labels", "demonstrations.out", "comparisons.out"):
                archive.add(name, filter=lambda each: each.replace(uname="", gname="", deep=False))
    lines = (
        f'"{part}": {{\n' + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in rows.items())
        for part, rows in (surface | {"routes": dict.fromkeys(surface["routes"])}).items()
    )
    (out / "surface.json").write_text("{\n" + "\n},\n".join(lines) + "\n}\n}\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]).resolve())
