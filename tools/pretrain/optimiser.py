"""The schedule on which the recipe's small networks are trained."""

import torch
from torch import Tensor, nn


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
