"""Compares a linear GMLS layer, forward and backward in f32, with hand-tuned PyTorch.

`make race-cuda` and race_torch.py run this. Both sides get the same stencils, inputs and
cores, and give the output and the gradients in the field, weights and bias. PyTorch gets its
encoder and the transpose as ready CSR matrices, and is timed in the fastest of four arrangements.
With `--device cuda` both run on the GPU, and our results there must match those of our CPU kernels.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from devices import add_device_option, select_torch_device, synchronise_device
from torch import Tensor

ROUNDS = 5
GPU_PASSES = 101
# On a GPU, clouds of this size are also timed under `torch.compile`.
MIN_COMPILED_POINTS = 100_000
# Long enough for the other side's idle threads to stop spinning.
PAUSE_SECONDS = 0.03
# Sums of up to 400,000 terms in f32, in different orders.
TOLERANCE = 1e-4

Results = list[Tensor]
RESULT_NAMES = ("output", "field", "weight", "bias")


@dataclass(frozen=True)
class Case:
    """The sizes of one comparison, and the number of passes in a round."""

    points: int
    batch: int
    inputs: int
    outputs: int
    passes: int


CASES = [Case(400, 100, 1, 1, 101), Case(2_500, 32, 8, 16, 9), Case(100_000, 4, 8, 16, 3)]


class SparseProduct(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """A CSR product that keeps the transpose, which autograd would rebuild on every pass."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, transpose: Tensor, dense: Tensor) -> Tensor:
        ctx.transpose = transpose
        return matrix @ dense

    @staticmethod
    def backward(ctx: Any, *output_gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, ctx.transpose @ output_gradient[0].contiguous()


def create_sparse_operator(
    rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
) -> Callable[[Tensor], Tensor]:
    """The product with a matrix, whose indices are 32-bit as MKL requires."""
    indices = torch.stack([index.expand_as(values).flatten() for index in (rows, columns)])
    coo = torch.sparse_coo_tensor(indices, values.flatten(), shape, check_invariants=False)
    matrix, transpose = (
        torch.sparse_csr_tensor(
            csr.crow_indices().int(), csr.col_indices().int(), csr.values(), csr.shape
        )
        for csr in (coo.coalesce().to_sparse_csr(), coo.t().coalesce().to_sparse_csr())
    )
    apply: Callable[..., Tensor] = SparseProduct.apply
    return lambda dense: apply(matrix, transpose, dense.reshape(shape[1], -1))


def build_arrangements(
    case: Case, inputs: dict[str, Tensor], ours: dict[str, Tensor]
) -> dict[str, Callable[[], Results]]:
    """Ways to write the layer, each with the field in the memory order that suits it."""
    n, b, c, k = case.points, case.batch, case.inputs, case.outputs
    rows, columns, values = ours["rows"][:, None], ours["columns"][:, None], ours["values"]
    depth = values.shape[1]
    q = torch.arange(depth, device=values.device)
    by_target = create_sparse_operator(rows * depth + q, columns, values, (n * depth, n))
    by_monomial = create_sparse_operator(q * n + rows, columns, values, (n * depth, n))
    after_mixing = create_sparse_operator(rows, q * n + columns, values, (n, n * depth))
    weight, bias = (inputs[name].clone().requires_grad_() for name in ("weight", "bias"))

    def view_weight_cube() -> Tensor:
        return weight.view(k, c, depth)

    def apply_one_product(u: Tensor) -> Tensor:
        a = by_target(u).view(n, depth, b, c).transpose(1, 2).reshape(n * b, -1)
        return torch.addmm(bias, a, view_weight_cube().permute(2, 1, 0).reshape(-1, k)).view(
            n, b, k
        )

    def apply_batch_last(u: Tensor) -> Tensor:
        w = view_weight_cube().transpose(1, 2).reshape(1, k, -1).expand(n, -1, -1)
        return torch.baddbmm(bias[:, None], w, by_target(u).view(n, -1, b))

    def apply_per_monomial(u: Tensor) -> Tensor:
        a = by_monomial(u).view(depth, n * b, c)
        return torch.addbmm(bias, a, view_weight_cube().permute(2, 1, 0)).view(n, b, k)

    def apply_mix_first(u: Tensor) -> Tensor:
        mixed = torch.bmm(
            u.view(1, -1, c).expand(depth, -1, -1), view_weight_cube().permute(2, 1, 0)
        )
        return after_mixing(mixed).view(n, b, k) + bias

    def create_pass(layer: Callable[[Tensor], Tensor], axes: list[int]) -> Callable[[], Results]:
        u = inputs["field"].permute(axes).contiguous().detach().requires_grad_()
        output_gradient = inputs["incoming"].permute(axes).contiguous()

        def run_pass() -> Results:
            y = layer(u)
            u_bar, *parameter_gradients = torch.autograd.grad(y, (u, weight, bias), output_gradient)
            synchronise_device(y.device)
            return [y.detach().permute(axes), u_bar.permute(axes), *parameter_gradients]

        return run_pass

    layers = {
        "one product": (apply_one_product, [0, 1, 2]),
        "batch last": (apply_batch_last, [0, 2, 1]),
        "per monomial": (apply_per_monomial, [0, 1, 2]),
        "mix first": (apply_mix_first, [0, 1, 2]),
    }
    passes = {name: create_pass(*layer) for name, layer in layers.items()}
    if values.is_cuda and n >= MIN_COMPILED_POINTS:
        for name, (layer, axes) in layers.items():
            passes[f"{name}, compiled"] = create_pass(torch.compile(layer), axes)
    return passes


def generate_inputs(case: Case) -> dict[str, Tensor]:
    """A jittered grid, in rows so that PyTorch's products find neighbours in cache."""
    torch.manual_seed(case.points)
    side = round(case.points**0.5)
    index = torch.arange(case.points)
    grid = torch.stack([index // side, index % side], dim=1)
    return {
        "points": (grid + 0.6 * torch.rand(case.points, 2)) / side,
        "field": torch.randn(case.points, case.batch, case.inputs),
        "weight": torch.randn(case.outputs, 6 * case.inputs),
        "bias": torch.randn(case.outputs),
        "incoming": torch.randn(case.points, case.batch, case.outputs),
    }


def measure_median_seconds(run: Callable[[], Results], passes: int) -> float:
    seconds = []
    for _ in range(passes):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def compute_difference(results: Results, ours: dict[str, Tensor]) -> float:
    """The largest relative difference in the output and the three gradients."""
    pairs = zip(results, RESULT_NAMES, strict=True)
    return float(torch.stack([(a - ours[name]).norm() / a.norm() for a, name in pairs]).max())


@contextmanager
def start_our_process(
    binary: Path, directory: Path, device: str
) -> Iterator[tuple[dict[str, Tensor], Callable[[int], float]]]:
    """Our results, and a function that returns our median seconds over a number of passes."""
    result, pipe = directory / "out.npz", subprocess.PIPE
    command = [str(binary), str(directory / "in.npz"), str(result), "--device", device]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        requests, replies = process.stdin, process.stdout
        if requests is None or replies is None or replies.readline() != "ready\n":
            sys.exit(f"{binary} failed")

        def time_passes(passes: int) -> float:
            print(passes, file=requests, flush=True)
            return float(replies.readline())

        with np.load(result) as arrays:
            results = {name: torch.from_numpy(array) for name, array in arrays.items()}
        yield results, time_passes


def compare_layer(case: Case, binary: Path, directory: Path, device: str = "cpu") -> float:
    """Prints one row of the table, and returns the ratio of the times."""
    inputs, passes = generate_inputs(case), GPU_PASSES if device == "cuda" else case.passes
    arrays = {name: array.numpy() for name, array in inputs.items()}
    np.savez(directory / "in.npz", allow_pickle=False, **arrays)
    with start_our_process(binary, directory, device) as (ours, time_our_passes):
        cpu_difference, extra_columns = 0.0, ""
        if device != "cpu":
            with start_our_process(binary, directory, "cpu") as (kernels, time_cpu_passes):
                cpu_difference = compute_difference([ours[name] for name in RESULT_NAMES], kernels)
                extra_columns = (
                    f" {time_cpu_passes(case.passes) * 1e3:.3g} | {cpu_difference:.0e} |"
                )
        inputs, ours = (
            {k: v.to(select_torch_device(device)) for k, v in d.items()} for d in (inputs, ours)
        )
        runs = build_arrangements(case, inputs, ours)
        error = max(compute_difference(run(), ours) for run in runs.values())
        if not (error < TOLERANCE and cpu_difference < TOLERANCE):
            sys.exit(f"{case}: {error:.1e} from PyTorch, {cpu_difference:.1e} from our CPU kernels")
        best = min(runs, key=lambda name: measure_median_seconds(runs[name], passes))
        peer_rounds, our_rounds = [], []
        for _ in range(ROUNDS):
            peer_rounds.append(measure_median_seconds(runs[best], passes))
            time.sleep(PAUSE_SECONDS)
            our_rounds.append(time_our_passes(passes))
    peer, our_time = statistics.median(peer_rounds), statistics.median(our_rounds)
    print(
        f"| {case.points:,}, {case.batch}, {case.inputs}→{case.outputs} | {peer * 1e3:.3g} "
        f"({best}) | {our_time * 1e3:.3g} | {peer / our_time:.1f}× | {error:.0e} |{extra_columns}",
        flush=True,
    )
    return peer / our_time


def main() -> None:
    parser = argparse.ArgumentParser(description="Compares the GMLS layer with PyTorch.")
    parser.add_argument("binary", type=Path, help="our side, race_layers")
    add_device_option(parser)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", message="Sparse")
    headers = ["Points, batch, channels", "PyTorch, ms", "gmls-nn, ms", "Speed-up", "Difference"]
    headers += ["Our CPU kernels, ms", "Difference"] * (options.device != "cpu")
    print(f"| {' | '.join(headers)} |\n|{'---|' * len(headers)}")
    with tempfile.TemporaryDirectory() as directory:
        ratios = [
            compare_layer(case, options.binary, Path(directory), options.device) for case in CASES
        ]
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}×")


if __name__ == "__main__":
    main()
