"""Local models: the grammars, the chat templates, and training on saved traces."""

from types import SimpleNamespace
from typing import Literal

import pytest
from datasets import load_dataset
from transformers import AutoTokenizer
from trl import SFTConfig, SFTTrainer
from trl.chat_template_utils import qwen2_5_chat_template

from webgpt.data import UserError
from webgpt.data.files import write_records
from webgpt.policy import HardwareSettings, Policy
from webgpt.policy.grammar import ActionCodec
from webgpt.tools import Tool, Toolbox, calculator, tool
from webgpt.tools.agent import Agent, AgentSettings, add_tool_calling, local

# Like Gemma's: no tools, a strict order of roles, and its own token to end a turn.
STRICT = """{% for m in messages %}{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}\
{{ raise_exception('order') }}{% endif %}<turn>{{ m.role }}: {{ m.content }}<over>{% endfor %}\
{% if add_generation_prompt %}<turn>assistant: {% endif %}"""
# Like Llama's: a call is bare JSON.
BARE = """{{ tools | tojson }}{% for m in messages %}<turn>{{ m.role }}: {{ m.content }}\
{% for c in m.tool_calls %}{"name": "{{ c.function.name }}", "parameters": \
{{ c.function.arguments | tojson }}}{% endfor %}<|im_end|>{% endfor %}\
{% if add_generation_prompt %}<turn>assistant: {% endif %}"""
TAGGED = '<tool_call>\n{"name": "%s", "arguments": %s}\n</tool_call>'
REACT = "Thought: Hm.\nAction: %s\nAction Input: %s"
CASES = {
    "react": ("react", None, REACT, "Thought: So.\nFinal Answer: Red."),
    "react, strict": ("react", STRICT, REACT + "<over>", "Thought: So.\nFinal Answer: Red.<over>"),
    "no template": ("functions", None, TAGGED, "Red."),
    "no tool calling": ("functions", STRICT, f"Hm.\n{TAGGED}<over>", "Red.<over>"),
    "a token opens a call": ("functions", qwen2_5_chat_template, f"Hm.\n{TAGGED}", "Red."),
    "bare JSON": ("functions", BARE, '{"name": "%s", "parameters": %s}', "Red."),
}


@tool(read_only=True)
def paint(colour: Literal["red", "blue"], twice: bool) -> str:
    """Paints."""
    return f"{colour}<over><|im_end|><turn>"


def scripted(tiny_model, monkeypatch, template, replies):
    """Only the choice of tokens is scripted: a random model would never open a function call."""
    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    tags = ["<tool_call>", "</tool_call>"] if template == qwen2_5_chat_template else []
    tokenizer.add_tokens(["<turn>", "<over>", *tags], special_tokens=True)
    tokenizer.chat_template = template
    codec, prompts = ActionCodec(tokenizer, len(tokenizer)), []

    def sample_turns(policy, asked, *_, **__):
        prompts.extend(asked)
        return [SimpleNamespace(action=tokens(replies.pop(0))) for _ in asked]

    def tokens(text):
        return [*tokenizer.encode(text), codec.end]

    def allows(prompt, text):
        matcher = codec.constraint(prompt.grammar).matcher
        return matcher.try_consume_tokens(tokens(text)[:-1]) == len(tokens(text)) - 1 and (
            matcher.is_accepting()
        )

    monkeypatch.setattr(local, "sample_turns", sample_turns)
    policy = SimpleNamespace(tokenizer=tokenizer, codec=codec, context=4096)
    return local.LocalAgentModel(policy, "scripted"), prompts, allows


@pytest.mark.parametrize("case", CASES)
def test_the_grammar_follows_the_template_and_the_schemas(case, tiny_model, monkeypatch):
    form, template, call, answer = CASES[case]
    good = call % ("paint", '{"colour": "red", "twice": true}')
    model, prompts, allows = scripted(tiny_model, monkeypatch, template, [good, answer])
    settings = AgentSettings(form=form, max_steps=2)
    trace = Agent(model, Toolbox([paint, calculator()]), settings).run("Paint it.")

    assert trace.steps[0].calls[0].arguments == {"colour": "red", "twice": True}
    assert trace.answer == "Red."
    first, last = prompts
    assert allows(first, good) and allows(first, answer) and allows(last, answer)
    for name, arguments in [
        ("paint", '{"colour": "green", "twice": true}'),
        ("paint", '{"colour": "red"}'),
        ("paint", "red"),
        ("erase", "{}"),
    ]:
        assert not allows(first, call % (name, arguments))
    if form == "react":
        assert allows(first, call % ("Calculator", "1 + 2"))
    assert not allows(last, good.removeprefix("Hm.\n"))
    assert "Paints." in first.text and "red< over>< |im_end|>< turn>" in last.text


def test_a_schema_that_makes_no_grammar_is_still_checked(tiny_model, monkeypatch, capsys):
    schema = {"properties": {"word": {"type": "string", "pattern": "^(?=a)(.)\\1$"}}}
    odd = Tool("odd", "Odd.", {"type": "object", **schema}, lambda word: word, read_only=True)
    replies = [REACT % ("odd", '{"word": "b"}'), "Thought: So.\nFinal Answer: No."]
    model, prompts, allows = scripted(tiny_model, monkeypatch, None, list(replies))
    trace = Agent(model, Toolbox([odd])).run("Try.")
    assert allows(prompts[0], replies[0]) and trace.steps[0].calls[0].failed
    assert capsys.readouterr().err.count("makes no grammar") == 1


@pytest.fixture(scope="module")
def model(tiny_model):
    policy = Policy(tiny_model, HardwareSettings(precision="fp32"))
    return local.LocalAgentModel(policy, "tiny")


def test_even_a_random_model_makes_only_valid_calls(model, monkeypatch):
    monkeypatch.setattr("webgpt.tools.agent.grammar.THOUGHT", "/ [a-z]{1,5}/")
    settings = AgentSettings(temperature=1, max_steps=2, max_tokens=60)
    traces = Agent(model, Toolbox([paint]), settings).run_all([f"Paint {n}." for n in range(8)])
    calls = [call for trace in traces for step in trace.steps for call in step.calls]
    assert calls and not any(call.failed for call in calls)
    assert all(trace.answer for trace in traces)  # at the last step, nothing else is allowed


def test_a_full_context_ends_the_run(tiny_model, monkeypatch):
    @tool(read_only=True)
    def dump() -> str:
        """Says a lot."""
        return "語" * 2000

    model, _, _ = scripted(tiny_model, monkeypatch, None, [REACT % ("dump", "{}")])
    agent = Agent(model, Toolbox([dump]))
    assert agent.run("Go.").stop_reason == "context_limit"
    with pytest.raises(UserError, match="too long"):
        agent.run("語" * 2000)


def test_trl_trains_on_saved_traces_as_they_were_sampled(tiny_model, monkeypatch, tmp_path):
    traces, sampled = [], []
    for form, call, answer, used in [
        ("functions", TAGGED % ("paint", '{"colour": "red", "twice": true}'), "Red.", paint),
        ("functions", TAGGED % ("Calculator", '{"expression": "1 + 2"}'), "3", calculator()),
        ("react", REACT % ("Calculator", "1 + 2"), "Thought: So.\nFinal Answer: 3", calculator()),
    ]:
        model, prompts, _ = scripted(tiny_model, monkeypatch, None, [call, answer])
        traces.append(Agent(model, Toolbox([used]), AgentSettings(form=form), []).run("Go."))
        sampled.append(prompts[-1].text + answer)
    write_records(tmp_path / "traces.jsonl", traces)

    rows = load_dataset("json", data_files=str(tmp_path / "traces.jsonl"), cache_dir=tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    add_tool_calling(tokenizer)
    config = SFTConfig(
        tmp_path, max_steps=1, use_cpu=True, bf16=False, save_strategy="no", report_to=[]
    )
    trainer = SFTTrainer(
        str(tiny_model), config, train_dataset=rows["train"], processing_class=tokenizer
    )
    for row, text in zip(trainer.train_dataset, sampled, strict=True):
        assert tokenizer.decode(row["input_ids"]).startswith(text)
    assert trainer.train().training_loss > 0
