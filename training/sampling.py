"""Sampling many episodes within a stage: divided among the ranks, and saved batch by batch."""

from collections.abc import Sequence

from ..data.files import read_records, write_records
from ..data.records import Episode
from ..data.runtime.checkpoints import Checkpoints
from ..data.runtime.progress import progress
from ..data.runtime.ranks import rank, together, world_size
from ..policy.rollouts import Actor


def sample_pools(
    actor: Actor,
    questions: Sequence[str],
    samples: int,
    seed: int,
    label: str,
    checkpoints: Checkpoints,
) -> list[list[Episode]]:
    """Each question's episodes, on every rank. `label` must differ between a stage's calls."""
    share = -(-len(questions) // world_size())
    size = max(min(actor.sampler.batch_size // samples, share), 1)
    files = {
        start: checkpoints.folder / label / f"{start}+{size}.jsonl"
        for start in range(0, len(questions), size)
    }

    def sample_missing() -> None:
        for start in progress(label, list(files)[rank() :: world_size()]):
            if not files[start].is_file():
                pools = actor.sample(questions[start : start + size], samples, seed)
                write_records(files[start], (episode for pool in pools for episode in pool))

    together(sample_missing)
    episodes = [episode for path in files.values() for episode in read_records(path, Episode)]
    return [episodes[start : start + samples] for start in range(0, len(episodes), samples)]
