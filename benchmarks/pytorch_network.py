"""The network of examples/fashion_mnist.py, in PyTorch."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F


class TorchTrainer:
    def __init__(
        self,
        weights: Mapping[str, Any],
        learning_rate: float,
        channels_last: bool = False,
    ) -> None:
        self.weights = {name: torch.tensor(array) for name, array in weights.items()}
        for name, weight in self.weights.items():
            if channels_last and weight.ndim == 4:
                self.weights[name] = weight.to(memory_format=torch.channels_last)
            self.weights[name].requires_grad_()
        self._optimizer = torch.optim.AdamW(
            self.weights.values(), learning_rate, fused=True
        )

    def step(self, images: Any, labels: Any) -> float:
        w = self.weights
        x = torch.from_numpy(images)
        for name in ("conv1", "conv2"):
            x = F.max_pool2d(
                F.relu(F.conv2d(x, w[name], w[f"{name}_bias"], padding=1)), 2
            )
        x = F.relu(F.linear(x.flatten(1), w["hidden"], w["hidden_bias"]))
        logits = F.linear(x, w["classes"], w["classes_bias"])
        loss = F.cross_entropy(logits, torch.from_numpy(labels))
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        return float(loss.item())
