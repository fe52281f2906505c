"""Compares our GPU kernels with CuPy, PyTorch and KeOps on the same card; `make race-cuda` runs it.

The peers' inputs are already on the device, and each peer is timed in its fastest variant. Our
results must agree with the peer's where both compute the same thing, and always with our CPU's.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import torch
from cupyx.scipy.spatial import KDTree
from numpy.typing import NDArray
from race_networks import create_gns, measure_best_seconds, pass_messages
from torch import Tensor

CUDA = torch.device("cuda")
# The default support: this factor times the distance to the k-th nearest point.
RADIUS_FACTOR = 1.6
TARGETS_PER_BATCH = 1_000_000
ROWS_PER_TILE = 4096
ROLLOUT_STEPS = 20


def create_jittered_grid(side: int) -> NDArray[np.float64]:
    """In random order, with a spacing of 1."""
    rng = np.random.default_rng(side)
    grid = np.indices((side, side)).reshape(2, -1).T
    return rng.permutation(grid + 0.6 * rng.random(grid.shape))


def run_ours(binary: str, job: str, parameter: float, tolerance: float, **arrays: Any) -> Any:
    """Our report, with the `result`. Exits if it differs from our CPU's by over `tolerance`."""
    with tempfile.TemporaryDirectory() as directory:
        np.savez(Path(directory, "in.npz"), **arrays)
        command = [binary, job, directory, str(parameter), "--device", "cuda"]
        report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        if not report["cpu_difference"] < tolerance:
            sys.exit(f"{job} differs from our CPU kernels: {report}")
        return report | {"result": np.load(Path(directory, "out.npz"))["result"]}


def print_row(work: str, ours: Any, peer: str = "", seconds: float = 0, note: str = "") -> None:
    comparison = f"{peer}, {seconds * 1e3:.4g} | {seconds / ours['seconds']:.1f}×" if peer else "|"
    print(
        f"| {work} | {ours['seconds'] * 1e3:.3g} | {comparison} | {ours['cpu'] * 1e3:.4g} "
        f"| {ours['cpu_difference']:.0e} | {note} |",
        flush=True,
    )


def solve_by_cholesky(matrices: Tensor, vectors: Tensor) -> Tensor:
    return torch.cholesky_solve(vectors, torch.linalg.cholesky_ex(matrices).L)


def compute_laplacian(
    points: Tensor, field: Tensor, order: int, count: int, solve: Callable[..., Tensor]
) -> Tensor:
    """GMLS on the `count` nearest points, with our default kernel and initial radius."""
    exponents = [(degree - b, b) for degree in range(order + 1) for b in range(degree + 1)]
    tree, parts = KDTree(cupy.asarray(points)), []
    for targets in points.split(TARGETS_PER_BATCH):
        distances, indices = map(torch.as_tensor, tree.query(cupy.asarray(targets), k=count))
        radii = RADIUS_FACTOR * distances[:, len(exponents) - 1, None]
        x, y = ((points[indices] - targets[:, None]) / radii[..., None]).unbind(2)
        x_powers, y_powers = [(1 - distances / radii).clamp(min=0).square()], [torch.ones_like(y)]
        for _ in range(order):
            x_powers.append(x_powers[-1] * x)
            y_powers.append(y_powers[-1] * y)
        rows = torch.stack([x_powers[a] * y_powers[b] for a, b in exponents], 1)
        moments = rows @ (x_powers[0] * field[indices])[..., None]
        coefficients = solve(rows @ rows.transpose(1, 2), moments)[..., 0]
        parts.append(2 * (coefficients[:, 3] + coefficients[:, 5]) / radii[:, 0].square())
    return torch.cat(parts)


def compare_laplacian(binary: str, side: int, order: int, count: int) -> None:
    """`count` neighbours cover the support of all but a few targets of this cloud."""
    points = create_jittered_grid(side)
    field = np.sin(0.05 * points[:, 0]) * np.cos(0.03 * points[:, 1])
    ours = run_ours(binary, "laplacian", order, 1e-8, points=points, field=field)
    inputs = torch.as_tensor(points, device=CUDA), torch.as_tensor(field, device=CUDA)
    solvers: list[Callable[..., Tensor]] = [torch.linalg.solve, solve_by_cholesky]
    variants = [partial(compute_laplacian, *inputs, order, count, solve) for solve in solvers]
    errors = np.abs(variants[1]().cpu().numpy() - ours["result"]) / np.abs(ours["result"]).mean()
    if (agreement := np.mean(errors < 1e-8)) < 0.999:
        sys.exit(f"the Laplacians agree at only {agreement:.2%} of the points")
    seconds = min(measure_best_seconds(variant, 2, CUDA) for variant in variants)
    note = (
        f"{len(points) / ours['seconds'] / 1e6:.0f} million targets/s, {agreement:.3%} agree, "
        f"{ours['with_transfers'] * 1e3:.0f} ms with transfers, {ours['fallback_count']} on the CPU"
    )
    print_row(f"Laplacian, {len(points):,}, order {order}", ours, "CuPy", seconds, note)


def sum_tiled_kernel(a: Tensor, b: Tensor) -> Tensor:
    """Σ exp(−|a − b|²), by tiles of matrix products."""
    total, squares = a.new_zeros(()), b.square().sum(1)
    for tile in a.split(ROWS_PER_TILE):
        exponents = torch.addmm(-squares, tile, b.t(), alpha=2)
        total += exponents.sub_(tile.square().sum(1, keepdim=True)).exp_().sum()
    return total


def sum_keops_kernel(a: Tensor, b: Tensor) -> Any:
    from pykeops.torch import LazyTensor

    return (-LazyTensor(a[:, None]).sqdist(LazyTensor(b[None]))).exp().sum(1).sum()


def compare_mmd(binary: str, count: int, dimension: int, bandwidth: float) -> None:
    """In f64 on both sides."""
    rng = np.random.default_rng(count)
    a, b = rng.random((count, dimension)), rng.random((count, dimension)) ** 1.2
    ours = run_ours(binary, "mmd", bandwidth, 1e-9, points=a, other=b)
    x, y = (torch.as_tensor(points / (bandwidth * 2**0.5), device=CUDA) for points in (a, b))

    def compute_mmd(sum_kernel: Callable[[Tensor, Tensor], Tensor]) -> float:
        return float(sum_kernel(x, x) + sum_kernel(y, y) - 2 * sum_kernel(x, y)) / count**2

    times = {}
    for name, sum_kernel in [("PyTorch", sum_tiled_kernel), ("KeOps", sum_keops_kernel)]:
        if not abs(compute_mmd(sum_kernel) / ours["result"] - 1) < 1e-9:
            sys.exit(f"the MMD of {name} differs from ours")
        times[name] = measure_best_seconds(partial(compute_mmd, sum_kernel), 3, CUDA)
    best = min(times, key=times.__getitem__)
    work = f"Gaussian MMD, {count:,} in {dimension}D, bandwidth {bandwidth}"
    print_row(work, ours, best, times[best], ", ".join(f"{k} {v:.3g} s" for k, v in times.items()))


def time_gns(points: NDArray[np.float64], radius: float) -> tuple[float, float]:
    """The seconds of one pass of GNS in f32, which is given its graph, and its edges per node."""
    from scipy.spatial import KDTree as HostTree

    pairs = torch.as_tensor(HostTree(points).query_pairs(radius, output_type="ndarray"))
    ends = torch.cat([pairs, pairs.flip(1)]).t().to(CUDA)
    ends = ends[:, ends[1].argsort()].contiguous()
    inputs = torch.randn(len(points), 15, device=CUDA), torch.randn(ends.shape[1], 3, device=CUDA)
    model = create_gns(128, 10).to(CUDA)
    with torch.inference_mode():
        seconds = measure_best_seconds(lambda: pass_messages(model, *inputs, ends), 5, CUDA)
    return seconds, ends.shape[1] / len(points)


def compare_rollout(binary: str, side: int) -> None:
    """GNS is timed with our model's radius, and with the smaller one of LagrangeBench."""
    rng = np.random.default_rng(side)
    sites = np.indices((side, side)).reshape(2, -1).T + 0.2 * rng.random((side * side, 2))
    phases = 0.05 * sites[:, ::-1] + 0.3 * np.arange(8)[:, None, None]
    frames = sites + 0.5 * np.sin(phases)
    ours = run_ours(binary, "gmls", ROLLOUT_STEPS, 1e-3, points=frames)
    for radius in (2.6, 1.45):
        seconds, degree = time_gns(frames[-1], radius)
        note = f"radius {radius}, {degree:.1f} edges per node"
        print_row(f"Rollout step of gmls, {side * side:,}", ours, "GNS", seconds, note)
    ours = run_ours(binary, "gnn", ROLLOUT_STEPS, 1e-3, points=frames)
    print_row(f"Rollout step of gnn, {side * side:,}", ours)
    ours = run_ours(binary, "moving", 4, 1e-3, points=sites)
    print_row(f"Layer on moving points, {side * side:,}", ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="our side, race_gpu")
    parser.add_argument("--only", choices=["laplacian", "mmd", "rollout"], help="one group")
    options = parser.parse_args()
    print("| Work | Ours, ms | Peer, ms | Speed-up | Our CPU, ms | Difference from it | |")
    print("|---" * 7 + "|")
    if options.only in (None, "laplacian"):
        compare_laplacian(options.binary, 3163, order=2, count=24)
        compare_laplacian(options.binary, 3163, order=4, count=52)
    if options.only in (None, "mmd"):
        compare_mmd(options.binary, 100_000, 3, bandwidth=0.1)
        compare_mmd(options.binary, 100_000, 16, bandwidth=1.0)
    if options.only in (None, "rollout"):
        compare_rollout(options.binary, 317)


if __name__ == "__main__":
    main()
