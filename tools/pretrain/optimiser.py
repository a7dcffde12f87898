"""The schedule on which the recipe's small networks are trained."""

import torch
from torch import Tensor, nn

from liveau.records import Floats32


class Descent:
    """AdamW over one cycle of the learning rate, with clipped gradients."""

    def __init__(self, network: nn.Module, steps: int, rate: float, decay: float) -> None:
        torch.set_flush_denormal(True)
        self._parameters = list(network.parameters())
        self._optimiser = torch.optim.AdamW(self._parameters, rate, weight_decay=decay, fused=True)
        self._schedule = torch.optim.lr_scheduler.OneCycleLR(self._optimiser, rate, total_steps=steps, pct_start=0.1)

    def step(self, loss: Tensor) -> None:
        self._optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._parameters, 1.0, foreach=True)
        self._optimiser.step()
        self._schedule.step()


def quick_products() -> torch.autocast:
    """A context that multiplies in 16 bits where the processor can, which is three times as quick."""
    return torch.autocast("cpu", enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported())


def as_layer(linear: nn.Linear) -> Floats32:
    """(inputs + 1, outputs), the last row the bias, as liveau's kernels take it."""
    return torch.cat([linear.weight.T, linear.bias[None]]).detach().numpy().copy()
