"""Annotation as a stage: files of texts in, a folder of texts with calls and a report out."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ...data.errors import UserError
from ...data.files import read_json, validate, write_records, write_text
from ...data.runtime.progress import note
from ...data.runtime.stage import MANIFEST, read_manifest, run_stage
from ...env.webs import web_as_input
from ...policy.checkpoint import as_input
from ...policy.model import Policy
from ...tools.settings import ToolSettings
from ...tools.toolbox import Toolbox
from .annotation import annotate_with, merge_calls, select_texts
from .prompting import few_shot_prompt
from .records import REPORT, TEXTS, TRIALS
from .report import Report, report_tool
from .settings import ToolformerSettings
from .texts import read_texts


def annotate(
    files: Sequence[Path],
    model: str | Path,
    toolbox: Toolbox,
    out: Path,
    settings: ToolformerSettings | None = None,
    *,
    prompts: Mapping[str, Path] | None = None,
    tool_settings: ToolSettings | None = None,
    tool_files: Sequence[Path] = (),
) -> Report:
    """Has `model` annotate the texts with every tool in the toolbox.

    `prompts` are few-shot prompts by tool. `tool_settings` and `tool_files` are what the toolbox
    was made from: when they change, saved results are not used again.
    """
    settings, prompts = settings or ToolformerSettings(), prompts or {}
    tool_settings = tool_settings or ToolSettings()
    for each in toolbox:
        if not each.read_only:
            raise UserError(f"{each.name} changes things, and annotation runs calls at random")
    if unknown := [name for name in prompts if name not in toolbox]:
        raise UserError(f"there is a prompt for {unknown[0]}, which is not among the tools")
    few_shots = {each.name: few_shot_prompt(each.name, prompts.get(each.name)) for each in toolbox}

    name, folders = as_input(model)
    web, web_files = web_as_input(tool_settings.corpus) if tool_settings.corpus else ({}, [])
    sources = [*folders, *web_files, *tool_files]
    setup = web | {
        "model": name,
        "hardware": settings.hardware,
        "tools": tool_settings.model_dump(exclude={"corpus", "date"}),
    }

    def work(folder: Path) -> None:
        max_chars = settings.annotation.max_chars
        texts = [text for file in files for text in read_texts(file, max_chars)]
        if repeats := len(texts) - len({(text.text, text.date) for text in texts}):
            note(f"left out {repeats} repeated text(s)")
        load_policy = cache(lambda: Policy(model, settings.hardware, branching=True))
        # Beside the stage, whose own folder is thrown away if the run is killed.
        journal = out.resolve().with_name(f"{out.resolve().name}.journal.jsonl")
        made_with = [setup, [_revision(path) for path in sources]]
        trials = {}
        for tool, few_shot in few_shots.items():
            if not (chosen := select_texts(tool, texts, settings.annotation.heuristics)):
                remedy = "it needs a `date`" if tool == "Calendar" else "see annotation.heuristics"
                note(f"warning: no text suits {tool}; {remedy}")
            trials[tool] = annotate_with(
                load_policy, toolbox, tool, few_shot, chosen, settings, journal, made_with
            )
        every_trial = [trial for own in trials.values() for trial in own]
        write_records(folder / TRIALS, every_trial)
        report = Report(
            annotator=str(model),
            texts=len(texts) - repeats,
            annotated_texts=write_records(folder / TEXTS, merge_calls(every_trial)),
            tools={tool: report_tool(own) for tool, own in trials.items()},
        )
        write_text(folder / REPORT, report.model_dump_json(indent=1) + "\n")

    config = setup | {
        "prompts": few_shots,
        "thresholds": {tool: settings.thresholds(tool) for tool in few_shots},
        "annotation": settings.annotation,
        "seed": settings.seed,
    }
    run_stage(out, config, [*files, *sources], work)
    return validate(Report, read_json(out / REPORT), str(out / REPORT))


def _revision(path: Path) -> object:
    """Something that changes when a model, a corpus or a file of tools does."""
    if (path / MANIFEST).is_file():
        return read_manifest(path)["id"]
    files = sorted(each for each in path.iterdir() if each.is_file()) if path.is_dir() else [path]
    return [(each.name, each.stat().st_size, each.stat().st_mtime_ns) for each in files]
