"""Choosing among cloning's epochs by reward, which keeps rising after the loss has bottomed out."""

import shutil
from pathlib import Path
from statistics import fmean

from ..data.errors import UserError
from ..data.files import read_json_lines
from ..data.importers.questions import read_questions
from ..data.records import BrowserSettings
from ..data.runtime.checkpoints import Checkpoints
from ..data.runtime.progress import note
from ..data.runtime.ranks import on_main
from ..data.runtime.stage import mark_stale, run_stage
from ..env.webs import open_web, web_as_input
from ..policy.checkpoint import LOG, record_sampler
from ..policy.fitting.log import write_log
from ..policy.model import Policy
from ..policy.rollouts import Actor
from ..policy.settings import HardwareSettings, SamplerSettings
from ..reward.selection import with_floor
from .bc import EPOCHS
from .rl.rewards import RewardSource, load_reward, reward_as_input, reward_values
from .sampling import sample_pools


def choose_epoch(
    questions: Path,
    cloned: Path,
    reward: RewardSource,
    corpus: Path,
    out: Path,
    *,
    limit: int | None = None,
    sampler: SamplerSettings | None = None,
    hardware: HardwareSettings | None = None,
    seed: int = 0,
    force: bool = False,
) -> None:
    """Copies to `out` the epoch whose answers to the first `limit` questions earn the most."""
    epochs = sorted((cloned / EPOCHS).glob("[0-9]*"), key=lambda path: int(path.name))
    if not epochs:
        raise UserError(f"{cloned} has kept no epochs; clone with --set bc.choose_by_reward=true")
    hardware = hardware or HardwareSettings()

    def work(folder: Path) -> None:
        asked, web = read_questions(questions)[:limit], open_web(corpus)
        texts, episodes = [each.question for each in asked], []
        score = load_reward(reward, hardware, texts)
        for epoch in epochs:
            policy = Policy(epoch, hardware)
            view = policy.card.browser or BrowserSettings()
            actor = Actor(policy, web, view, sampler or policy.card.sampler or SamplerSettings())
            pools = sample_pools(actor, texts, 1, seed, f"epoch {epoch.name}", Checkpoints(folder))
            episodes += [pool[0] for pool in pools]

        def keep_the_best() -> None:
            scores = with_floor(score(episodes, asked * len(epochs)))
            means = [
                fmean(scores[at : at + len(asked)]) for at in range(0, len(scores), len(asked))
            ]
            best = epochs[means.index(max(means))]
            note(
                f"Epoch {best.name} has the highest reward: {', '.join(f'{m:.2f}' for m in means)}"
            )
            shutil.copytree(best, folder, dirs_exist_ok=True)
            record_sampler(folder, sampler)
            log = [row for _, row in read_json_lines(cloned / LOG)]
            steps = log[-1]["step"] / len(epochs)
            log += [{"step": round(steps * n), "reward": mean} for n, mean in enumerate(means, 1)]
            write_log(folder, sorted(log, key=lambda row: row["step"]))

        on_main(keep_the_best)

    (name, files), (web_name, web_files) = reward_as_input(reward), web_as_input(corpus)
    config = {
        "reward": name,
        "limit": limit,
        "sampler": sampler,
        "hardware": hardware,
        "seed": seed,
    }
    inputs = [questions, cloned, *files, *web_files]
    if force:
        mark_stale(out)
    run_stage(out, config | web_name | reward_values(reward), inputs, work, on_all_ranks=True)
