"""PPO's value models. A decision's value comes from the position that predicts its token."""

from torch import Tensor, nn

from ...policy.model import Policy
from ...policy.turns import decision_slots
from .batch import Pack
from .optimizer import shard


class SeparateValue:
    """The paper's: a second network. It starts as the policy, but has a single output."""

    def __init__(self, policy: Policy) -> None:
        self.network = policy.twin()
        self.model = self.network.model
        self.model.set_output_embeddings(_zero_output(_width(policy)).to(policy.device))
        shard(self.network)

    def __call__(self, pack: Pack, features: Tensor) -> Tensor:
        """[the pack's rows]. `features` is [the batch's rows, width], and goes unused here."""
        values = pack.read(self.network, lambda twin, turns: twin.logits(decision_slots(turns)))
        return values[: len(pack.rows), 0]


class SharedValue:
    """A small network on the reference's hidden states, which the KL penalty computes anyway."""

    def __init__(self, policy: Policy) -> None:
        width = _width(policy)
        layers = nn.LayerNorm(width), nn.Linear(width, 64), nn.GELU(), _zero_output(64)
        self.model = nn.Sequential(*layers).to(policy.device)

    def __call__(self, pack: Pack, features: Tensor) -> Tensor:
        return self.model(features[pack.rows])[:, 0]


def _width(policy: Policy) -> int:
    return policy.model.get_output_embeddings().in_features


def _zero_output(width: int) -> nn.Linear:
    layer = nn.Linear(width, 1)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
