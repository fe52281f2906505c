"""The held-out error and time of `sciml learn` with its defaults, on tasks of several kinds.

    python benches/learning.py target/release/sciml [WORD ...]

The words pick the cases whose names contain them. Each model also predicts 200 new fields on a
new cloud of three times the points. All reference values are in closed form.
"""

import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SAMPLES = 2000
NEW_SAMPLES = 200


class Fields:
    """Random fields of period 1 and variance 1, whose spectrum is exp(-alpha n²)."""

    def __init__(self, count: int, points: Array, alpha: float, seed: int) -> None:
        modes = np.array(list(itertools.product(range(-8, 9), repeat=points.shape[1])))
        magnitudes = np.exp(-alpha * (modes**2).sum(axis=1)) * modes.any(axis=1)
        modes, magnitudes = modes[magnitudes > 1e-3], magnitudes[magnitudes > 1e-3]
        draws = np.random.default_rng(seed).normal(size=(2, count, len(magnitudes)))
        self.amplitudes = (draws[0] + 1j * draws[1]) * magnitudes / np.linalg.norm(magnitudes)
        self.wave_vectors = 2 * np.pi * modes
        self.squares = (self.wave_vectors**2).sum(axis=1)
        self.x = points[:, 0]
        self.phases = np.exp(1j * self.wave_vectors @ points.T)
        self.u = self.apply_symbol(1.0)
        self.u_x = self.apply_symbol(1j * self.wave_vectors[:, 0])
        self.laplacian = self.apply_symbol(-self.squares)

    def apply_symbol(self, symbol: Array | float) -> Array:
        return np.asarray(((self.amplitudes * symbol) @ self.phases).real)


def evaluate_viscous_operator(f: Fields) -> Array:
    return np.asarray(np.tanh(f.u) * f.u_x + f.laplacian / 100)


@dataclass(frozen=True)
class Case:
    """`compute_output` gives the output field or, for `labels`, the integrand."""

    name: str
    map: str = "mlp"
    compute_output: Callable[[Fields], Array] = evaluate_viscous_operator
    dimension: int = 1
    noise: float = 0.0
    periodic: bool = True
    labels: Callable[[Array], Array] | None = None


CASES = [
    Case("tanh(u) u_x + u_xx/100"),
    Case("the same, open ends", periodic=False),
    Case("the same, 1% noise", noise=0.01),
    Case("the same in 2D", dimension=2),
    Case("the same by deep", "deep"),
    Case(
        "varying: (2 + sin 2πx) u_x", compute_output=lambda f: (2 + np.sin(2 * np.pi * f.x)) * f.u_x
    ),
    Case("Poisson solve", "deep", lambda f: f.apply_symbol(1 / f.squares)),
    Case("Poisson solve in 2D", "deep", lambda f: f.apply_symbol(1 / f.squares), dimension=2),
    Case("quantity: ∫u_x²", compute_output=lambda f: f.u_x**2, labels=np.asarray),
    Case("quantity: ∫x u² in 2D", "deep", lambda f: f.x * f.u**2, 2, labels=np.asarray),
    Case("class: ∫u³ > 0", "deep", lambda f: f.u**3, labels=lambda mean: (mean > 0).astype(int)),
]


def generate_arrays(case: Case, count: int, density: int, seed: int) -> dict[str, Array]:
    """200 uniformly random points in 1D and 400 in 2D, times `density`."""
    random, dimension = np.random.default_rng(seed), case.dimension
    points, alpha = random.random((200 * dimension * density, dimension)), 0.1 * dimension**2
    fields = Fields(count, points, alpha, seed + 1)
    inputs = {"points": points, "inputs": random.normal(fields.u, case.noise)}
    if case.labels is None:
        return {**inputs, "outputs": case.compute_output(fields)}
    grid = np.array(list(itertools.product((np.arange(48) + 0.5) / 48, repeat=dimension)))
    integrand = case.compute_output(Fields(count, grid, alpha, seed + 1))
    return {**inputs, "labels": case.labels(integrand.mean(axis=1))}


def run_case(case: Case, binary: Path, directory: Path) -> None:
    def run_sciml(line: str) -> Any:
        return json.loads(subprocess.check_output([binary, *line.split(), "--json"], cwd=directory))

    new = generate_arrays(case, NEW_SAMPLES, 3, seed=2)
    np.savez(
        directory / "train.npz", allow_pickle=False, **generate_arrays(case, SAMPLES, 1, seed=0)
    )
    np.savez(directory / "new.npz", allow_pickle=False, **new)
    periods = ",".join([str(int(case.periodic))] * case.dimension)
    report = run_sciml(f"learn train.npz --map {case.map} --periodic {periods} --out model")
    run_sciml("predict model new.npz --out found.npy")
    predicted, truth = np.load(directory / "found.npy"), new["labels" if case.labels else "outputs"]
    if "test_accuracy" in report:
        scores = f"{report['test_accuracy']:.1%} right | {np.mean(predicted == truth):.1%} right"
    else:
        error = np.linalg.norm(predicted - truth) / np.linalg.norm(truth)
        scores = f"{report['test_relative_l2']:.2%} | {error:.2%}"
    model = f"{case.map}, order {report['order']}" + ", position" * report["uses_position"]
    print(f"| {case.name} | {model} | {scores} | {report['seconds']:.0f} |", flush=True)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("| Task | Model | Held out | New cloud | Seconds |\n|---|---|---|---|---|")
    for case in CASES:
        if any(word in case.name for word in sys.argv[2:] or [""]):
            with tempfile.TemporaryDirectory() as directory:
                run_case(case, Path(sys.argv[1]).resolve(), Path(directory))


if __name__ == "__main__":
    main()
