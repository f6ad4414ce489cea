"""The PyTorch peer. Its modes are `eager`, `compile`, `graph` and `compile-graph`."""

import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.peers.command import main, read_arrays
from benchmarks.peers.recipe import Data, Recipe, draw_kernel
from benchmarks.peers.torch_network import as_inputs, as_stored, build_network, linear_layers, score


class Trainer:
    """Launches every step from Python, with the data in the device's memory."""

    def __init__(self, recipe: Recipe, compiled: bool) -> None:
        self.recipe = recipe
        self.device = "cuda" if recipe.config["device"] == "gpu" else "cpu"
        data = recipe.data
        self.inputs = as_inputs(data.x_train, *recipe.scale_and_offset(), self.device)
        self.inputs = self.inputs.bfloat16() if recipe.bfloat16 else self.inputs
        self.labels = torch.from_numpy(data.y_train).long().to(self.device)
        network = build_network(recipe.config["model"]["layers"], data.x_train.shape[1:], recipe.classes)
        self.network = network.to(self.device).train()
        self.weights = list(self.network.parameters())
        self.parameters = sum(weight.numel() for weight in self.weights)
        self.optimizer = self._optimizer()
        self.rates = recipe.rates().tolist()
        self.full_batch_loss = self.loss
        if compiled:
            torch.compiler.reset()  # Or earlier networks would count against the limit on recompilations.
            self.full_batch_loss = torch.compile(self.loss, fullgraph=True, dynamic=False)

    def _optimizer(self) -> torch.optim.Optimizer:
        optim = self.recipe.optim
        # Under momentum, a decoupled decay amounts to a smaller L2 term, which the fused update applies for free.
        decay = optim["l2"] + optim["weight_decay"] * (1 - optim["momentum"])
        kernels, others = ([weight for weight in self.weights if (weight.dim() > 1) == wide] for wide in (True, False))
        groups = [{"params": kernels, "weight_decay": decay}, {"params": others}] if decay else self.weights
        if optim["name"] == "nesterov":
            return torch.optim.SGD(groups, optim["lr"], optim["momentum"], nesterov=True, fused=True)
        if optim["name"] == "adam" and not optim["weight_decay"]:
            betas, capturable = (optim["momentum"], optim["beta2"]), self.device == "cuda"
            return torch.optim.Adam(groups, optim["lr"], betas, optim["epsilon"], fused=True, capturable=capturable)
        raise ValueError(f"the PyTorch peer has no optimizer like {optim}")

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        if not self.recipe.bfloat16:
            return nn.functional.cross_entropy(self.network(inputs.permute(0, 3, 1, 2)), labels)
        # Each weight is cast once a step, so a cache of casts would save nothing. CUDA graphs forbid it.
        with torch.autocast(self.device, torch.bfloat16, cache_enabled=False):
            return nn.functional.cross_entropy(self.network(inputs.permute(0, 3, 1, 2)), labels)

    def update(self, rows: Tensor, rate: float | Tensor) -> None:
        # An epoch's last, smaller batch is not worth a second compilation.
        loss = self.full_batch_loss if len(rows) == self.recipe.batch_size else self.loss
        loss(self.inputs.index_select(0, rows), self.labels.index_select(0, rows)).backward()
        if self.recipe.optim["clip"]:
            nn.utils.clip_grad_norm_(self.weights, self.recipe.optim["clip"], foreach=True)
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        self.optimizer.step()
        for weight in self.weights:  # `zero_grad` does the same, inside a profiler's hook.
            weight.grad = None

    def step(self, number: int) -> None:
        self.update(self.batches[number], self.rates[number])

    @torch.no_grad()
    def reset(self, seed: int) -> None:
        """Start a run anew, in place, so that compiled code and captured graphs stay valid."""
        torch.manual_seed(seed)
        random = np.random.default_rng(seed)
        for layer in linear_layers(self.network):
            kernel = as_stored(layer.weight)
            kernel.copy_(torch.from_numpy(draw_kernel(layer.initializer, kernel.shape, random)))
            if layer.bias is not None:
                layer.bias.zero_()
        for module in self.network.train().modules():
            if isinstance(module, nn.BatchNorm2d):
                module.reset_parameters()
        for state in self.optimizer.state.values():
            for value in state.values():
                value.zero_()
        orders = (torch.randperm(len(self.labels), device=self.device) for _ in range(self.recipe.epochs))
        self.batches = [rows for order in orders for rows in order.split(self.recipe.batch_size)]

    def warm_up(self) -> None:
        self.reset(0)
        for _ in range(3):
            self.step(0)

    def fit(self, seed: int, limit: float) -> tuple[int, float]:
        self.reset(seed)
        synchronize = getattr(torch, self.device).synchronize
        synchronize()
        start = time.perf_counter()
        for number in range(self.recipe.steps):
            self.step(number)
            if time.perf_counter() - start > limit:
                break
        synchronize()
        return number + 1, time.perf_counter() - start

    def accuracy(self) -> float:
        inputs = as_inputs(self.recipe.data.x_test, *self.recipe.scale_and_offset(), self.device)
        return float(np.mean(score(self.network, inputs).argmax(1).cpu().numpy() == self.recipe.data.y_test))


class GraphTrainer(Trainer):
    """Replays one CUDA graph that picks the batch and the rate, and takes the step. Needs whole batches."""

    def __init__(self, recipe: Recipe, compiled: bool) -> None:
        super().__init__(recipe, compiled)
        self.number = torch.zeros(1, dtype=torch.long, device=self.device)
        self.order = torch.zeros(recipe.steps, recipe.batch_size, dtype=torch.long, device=self.device)
        self.rate_table = torch.tensor(self.rates, device=self.device)
        self.graph = torch.cuda.CUDAGraph()

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self.order.copy_(torch.stack(self.batches))
        self.number.zero_()

    def _next_update(self) -> None:
        constant = self.recipe.config["schedule"]["name"] == "constant"
        rate = self.rates[0] if constant else self.rate_table.index_select(0, self.number)[0]
        self.update(self.order.index_select(0, self.number)[0], rate)
        self.number += 1

    def warm_up(self) -> None:
        self.reset(0)
        # Capture asks that libraries and optimizer state be set up first, on a side stream.
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                self._next_update()
        torch.cuda.synchronize()
        with torch.cuda.graph(self.graph):
            self._next_update()

    def step(self, number: int) -> None:
        self.graph.replay()


def build(recipe: Recipe, mode: str) -> Trainer:
    return (GraphTrainer if "graph" in mode else Trainer)(recipe, compiled="compile" in mode)


def read(path: Path) -> Data:
    if path.is_file():
        return read_arrays(path)
    from benchmarks.peers.torch_files import Pictures

    return Data(*Pictures(path / "training").read(), *Pictures(path / "testing").read())


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True  # As in JAX's float32. Convolutions use TF32 by default.
    main(build, read)
