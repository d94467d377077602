from random import Random

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from webgpt.policy import HardwareSettings, Policy, SamplerSettings
from webgpt.policy.engine.sampler import sample_turns
from webgpt.policy.engine.stock import StockEngine
from webgpt.policy.grammar import unpack
from webgpt.policy.prompts import Prompt
from webgpt.policy.turns import unpack_on


class Counting(TorchDispatchMode):
    operations = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.operations += 1
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("in_step", [True, False])
def test_a_decoding_step_takes_no_more_operations_for_more_episodes(tiny_model, in_step):
    policy = Policy(tiny_model, HardwareSettings(precision="fp32", engine="stock"))
    policy.engine = StockEngine("rewinds", in_step)

    def operations(episodes, steps):
        texts = [f"Question {n}?" + " Why?" * (n % 5) for n in range(episodes)]
        prompts = [Prompt(each, "start: /[a-z ]{500}/", steps) for each in texts]
        with Counting() as counted:
            sample_turns(policy, prompts, list(map(Random, texts)), SamplerSettings())
        return counted.operations

    few, many = (operations(episodes, 4) - operations(episodes, 3) for episodes in (8, 64))
    assert 50 < many <= 1.5 * few


@pytest.mark.parametrize("size", [1, 33, 64, 1000])
def test_masks_made_on_the_device_are_those_made_by_numpy(size):
    random = Random(size)
    masks = [None, *(random.randbytes(4 * ((size + 31) // 32)) for _ in range(3))]
    rows = random.choices(masks, k=12)
    assert unpack_on(torch.device("cpu"), rows, size).tolist() == unpack(rows, size).tolist()
