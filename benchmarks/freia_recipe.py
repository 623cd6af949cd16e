"""The paper's recipe as its authors' tools would run it: a GLOW from FrEIA, in PyTorch."""

from typing import Self

import numpy as np
import torch
from FrEIA.framework import SequenceINN
from FrEIA.modules import GLOWCouplingBlock, PermuteRandom
from numpy.typing import NDArray
from torch import nn

BLOCKS = 24
BATCH_ROWS = 1000
RATE = 0.01
EPOCHS = 80
SLOW_FROM_EPOCH = 50
WARM_UP_STEPS = 50
INPUT_NOISE = 0.01
L1_WEIGHT = 0.1


class FreiaRecipe:
    """Maximum likelihood with learned variances, and L1 on the mixing Jacobian of every row."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, table: NDArray) -> Self:
        torch.manual_seed(self.seed)
        self.centre, self.scale = table.mean(axis=0), table.std(axis=0)
        self.flow = SequenceINN(table.shape[1])
        for block in range(BLOCKS):
            self.flow.append(GLOWCouplingBlock, subnet_constructor=_subnet)
            self.flow.append(PermuteRandom, seed=self.seed * BLOCKS + block)
        weights = [weight for weight in self.flow.parameters() if weight.requires_grad]
        adam, rows, n_steps = torch.optim.Adam(weights), self._standardised(table), 0
        for epoch in range(EPOCHS):
            for batch in rows[torch.randperm(len(rows))].split(BATCH_ROWS):
                n_steps += 1
                cut = 1.0 if epoch < SLOW_FROM_EPOCH else 0.1
                adam.param_groups[0]["lr"] = RATE * cut * min(n_steps / WARM_UP_STEPS, 1)
                adam.zero_grad()
                self._loss(batch + INPUT_NOISE * torch.randn_like(batch)).backward()
                nn.utils.clip_grad_norm_(weights, 1.0)
                adam.step()
        return self

    def transform(self, table: NDArray) -> NDArray:
        with torch.no_grad():
            return self.flow(self._standardised(table))[0].numpy()

    def _standardised(self, table: NDArray) -> torch.Tensor:
        return torch.from_numpy(((table - self.centre) / self.scale).astype(np.float32))

    def _loss(self, batch: torch.Tensor) -> torch.Tensor:
        latent, log_determinant = self.flow(batch)
        spread = latent.std(dim=0)
        rebuilt = self.flow(latent, rev=True, jac=False)[0]
        gradients = [
            torch.autograd.grad(variable.sum(), latent, create_graph=True)[0]
            for variable in rebuilt.T
        ]
        penalty = (torch.stack(gradients) * spread).abs().sum() / len(batch)
        return (spread.log().sum() - log_determinant.mean() + L1_WEIGHT * penalty) / batch.shape[1]


def _subnet(n_inputs: int, n_outputs: int) -> nn.Module:
    last = nn.Linear(10, n_outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(n_inputs, 10), nn.ReLU(), nn.Linear(10, 10), nn.ReLU(), last)
