"""Compares a neural ODE with torchdiffeq, and the graph network with plain PyTorch.

`make race-cuda` and race_torch.py run this. The peer starts from our weights, and its loss and
gradient must agree with ours. A training step is forward, backward and Adam, in f32; each side's
best counts.
With `--device cuda` both run on the GPU, and our results there must match those of our CPU kernels.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from devices import add_device_option, select_torch_device, synchronise_device
from torch import Tensor, nn
from torchdiffeq import odeint

# Sums in f32; the two RK4 schemes and the two step controls also differ a little.
TOLERANCE = 5e-3
# Our results on two devices differ only by rounding, but that can switch a few ReLUs.
DEVICE_TOLERANCE = 1e-3
GPU_STEPS = 100


def create_mlp(widths: list[int], activation: Any, normalised: bool = False) -> Any:
    """Dense layers with the activation between them."""
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1], *[nn.LayerNorm(widths[-1])] * normalised)


def measure_best_seconds(work: Callable[[], object], count: int, device: torch.device) -> float:
    """The shortest time of `count` calls."""
    seconds = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        synchronise_device(device)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def run_ours(binary: str, task: str, arguments: list[object], **arrays: Any) -> tuple[Any, Any]:
    """Our times and results."""
    with tempfile.TemporaryDirectory() as directory:
        np.savez(Path(directory) / "in.npz", **arrays)
        command = [binary, task, directory, *map(str, arguments)]
        seconds = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        with np.load(Path(directory) / "out.npz") as results:
            return seconds, {name: torch.tensor(results[name]).float() for name in results}


def check_differences(
    loss: Tensor, gradient: Tensor, results: Any, tolerance: float
) -> list[float]:
    """The relative differences of a loss and its gradient from ours. Exits above `tolerance`."""
    differences = [
        abs(loss / results["loss"] - 1),
        (gradient - results["gradient"]).norm() / gradient.norm(),
    ]
    if not all(gap < tolerance for gap in differences):
        raise SystemExit(f"the loss and the gradient differ by {differences}")
    return [gap.item() for gap in differences]


def run_ours_checked(
    binary: str, device: str, task: str, arguments: list[object], **arrays: Any
) -> Any:
    """As `run_ours`. On another device it is first checked against our CPU kernels."""
    seconds, results = run_ours(binary, task, [*arguments, "--device", device], **arrays)
    if device != "cpu":
        on_cpu, cpu_results = run_ours(binary, task, arguments, **arrays)
        differences = check_differences(
            results["loss"], results["gradient"], cpu_results, DEVICE_TOLERANCE
        )
        times = ", ".join(f"{name} {value * 1e3:.2f} ms" for name, value in on_cpu.items())
        print(
            f"\nOur CPU kernels: {times}; "
            f"loss within {differences[0]:.0e}, gradient {differences[1]:.0e}"
        )
    return seconds, {name: array.to(select_torch_device(device)) for name, array in results.items()}


def time_peer_training(model: Any, loss: Callable[[], Any], results: Any, steps: int) -> float:
    """Checks the peer against our results, and returns its shortest training step."""
    parameters = list(model.parameters())
    for parameter, part in zip(
        parameters, results["weights"].split([p.numel() for p in parameters]), strict=True
    ):
        parameter.data.copy_(part.view(parameter.t().shape).t())
    value = loss()
    value.backward()
    gradient = torch.cat([parameter.grad.t().flatten() for parameter in parameters])
    check_differences(value, gradient, results, TOLERANCE)
    optimiser = torch.optim.Adam(parameters, lr=1e-5, fused=True)

    def run_step() -> None:
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()

    return measure_best_seconds(run_step, steps, value.device)


def print_row(name: str, our_seconds: float, peer_seconds: float) -> None:
    """Prints one row."""
    print(
        f"{name}: ours {our_seconds * 1e3:.2f} ms, peer {peer_seconds * 1e3:.2f} ms, "
        f"{peer_seconds / our_seconds:.1f} times"
    )


def compare_node(
    binary: str, method: str, device: str = "cpu", batch: int = 64, width: int = 64
) -> None:
    """20 channels, two hidden layers, 11 times. The peer gets its better number of threads."""
    truth, times = torch.randn(11, batch, 20), torch.linspace(0, 1, 11)
    arguments: list[object] = [method, 100 if batch == 64 else 20, width]
    seconds, results = run_ours_checked(binary, device, "node", arguments, truth=truth, times=times)
    field = create_mlp([20, width, width, 20], nn.Tanh).to(select_torch_device(device))
    truth, times = truth.to(select_torch_device(device)), times.to(select_torch_device(device))

    def compute_loss() -> Any:
        predicted = odeint(
            lambda _, y: field(y), truth[0], times, method=method, rtol=1e-5, atol=1e-7
        )
        return nn.functional.mse_loss(predicted, truth)

    peer_times = []
    for threads in (1, len(os.sched_getaffinity(0))):
        torch.set_num_threads(threads)
        field.zero_grad()
        peer_times.append(time_peer_training(field, compute_loss, results, 50))
    size = "" if batch == 64 else f", batch {batch}, width {width}"
    print_row(f"NODE step, {method}{size}", seconds["train"], min(peer_times))


def create_gns(width: int, layers: int) -> Any:
    """The MLPs of `pass_messages`, for 15 features per node and 3 per edge."""
    relu = partial(nn.ReLU, inplace=True)
    inputs = [15, 3, *[3 * width, 2 * width] * layers]
    blocks = [create_mlp([count, width, width, width], relu, normalised=True) for count in inputs]
    return nn.ModuleList([*blocks, create_mlp([width, width, width, 2], relu)])


def pass_messages(model: Any, features: Tensor, edges: Tensor, ends: Tensor) -> Any:
    """GNS's encoder, processor and decoder."""
    node_encoder, edge_encoder, *blocks, decoder = model
    nodes, edges = node_encoder(features), edge_encoder(edges)
    for edge_block, node_block in zip(blocks[::2], blocks[1::2], strict=True):
        gathered = [nodes.index_select(0, end) for end in ends]
        messages = edge_block(torch.cat([*gathered, edges], 1))
        sums = torch.zeros_like(nodes).index_add_(0, ends[1], messages)
        nodes, edges = nodes + node_block(torch.cat([nodes, sums], 1)), edges + messages
    return decoder(nodes)


def compare_gnn(binary: str, width: int, layers: int, steps: int, device: str = "cpu") -> None:
    """2,500 nodes with 12 neighbours each. The peer is given the graph."""
    features, truth = torch.randn(2500, 15), torch.randn(2500, 2)
    arrays = {"points": 50 * torch.rand(2500, 2), "features": features, "truth": truth}
    seconds, results = run_ours_checked(binary, device, "gnn", [width, layers, steps], **arrays)
    features, truth = (
        features.to(select_torch_device(device)),
        truth.to(select_torch_device(device)),
    )
    model = create_gns(width, layers).to(select_torch_device(device))
    ends = results["ends"].long().view(-1, 2).t().contiguous()
    forward = partial(pass_messages, model, features, results["edges"].view(-1, 3), ends)
    training = time_peer_training(
        model, lambda: nn.functional.mse_loss(forward(), truth), results, steps
    )
    with torch.inference_mode():
        inference = measure_best_seconds(forward, steps, select_torch_device(device))
    name = f"Graph network, {layers} layers of {width}"
    print_row(f"{name}, training step", seconds["train"], training)
    print_row(f"{name}, inference", seconds["infer"], inference)
    fraction = seconds["graph"] / (seconds["graph"] + seconds["infer"])
    print(
        f"{name}, graph: {seconds['graph'] * 1e3:.2f} ms, {fraction:.1%} of inference", flush=True
    )


def main() -> None:
    """Runs all comparisons."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="race_dynamics")
    add_device_option(parser)
    options = parser.parse_args()
    binary, device, is_gpu = options.binary, options.device, options.device == "cuda"
    torch.manual_seed(0)
    for method in ("rk4", "dopri5"):
        compare_node(binary, method, device)
    compare_gnn(binary, 64, 5, GPU_STEPS if is_gpu else 8, device)
    compare_gnn(binary, 128, 10, GPU_STEPS // 4 if is_gpu else 3, device)
    if is_gpu:
        compare_node(binary, "rk4", device, batch=1024, width=512)


if __name__ == "__main__":
    main()
