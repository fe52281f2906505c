"""Neighbour search and the stencils of the Laplacian and the gradient, against Compadre."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import compadre_features
import numpy as np
import pycompadre as compadre
from clouds import Array, Cloud
from compadre_stencils import OPERATORS, Stencils
from rows import Row
from timing import (
    THREADS,
    compute_relative_error,
    create_input_directory,
    time_commands,
    time_ours,
    time_peer,
    write_rows,
)

DEFAULT_CLOUD = Cloud("grid", 100_000, 2)
# Each with its order.
TARGET_CASES = [
    (DEFAULT_CLOUD, 2),
    (DEFAULT_CLOUD, 4),
    (Cloud("grid", 50_000, 3), 2),
    (Cloud("grid", 10_600, 3), 4),
]
OTHER_CASES = [
    (Cloud("grid", 400, 2), 2),
    (Cloud("grid", 1_000_000, 2), 2),
    (Cloud("grid", 100_000, 1), 4),
    (Cloud("grid", 100_000, 2, is_f32=True), 2),
    (Cloud("uniform", 100_000, 2), 2),
    (Cloud("clustered", 30_000, 2), 2),
    (Cloud("graded", 30_000, 3), 2),
    (Cloud("wind mesh"), 2),
    (Cloud("splash"), 2),
]
COMMANDS = [
    (Cloud("grid", 400, 2), "npz"),
    (DEFAULT_CLOUD, "csv"),
    (Cloud("grid", 1_000_000, 2), "npz"),
]

TOLERANCE = 1e-8
MAX_ERROR_RATIO = 1.5


def evaluate_wave(points: Array) -> Any:
    return np.sin(3 * points).prod(axis=1)


def compute_difference(cloud: Cloud, points: Array, ours: Any, peer: Any) -> float:
    """A quantile of the differences at the targets; infinite if our Laplacian's error is too large.

    We widen poor neighbourhoods and Compadre does not: few on a grid, but more elsewhere.
    """
    exact = -9 * points.shape[1] * evaluate_wave(points)
    solved = np.isfinite(ours["laplacian"]) & np.isfinite(peer["laplacian"])
    errors = [
        compute_relative_error(side["laplacian"][solved], exact[solved]) for side in (ours, peer)
    ]
    print(f"{cloud.format_label(points)}: our error {errors[0]:.1e}, Compadre's {errors[1]:.1e}")
    if solved.mean() < 0.99 or errors[0] > MAX_ERROR_RATIO * errors[1]:
        return math.inf
    quantile = 0.999 if cloud.kind == "grid" and len(points) > 1000 else 0.5
    differences = [
        np.abs(ours[name][solved].ravel() - peer[name][solved].ravel()) for name in OPERATORS
    ]
    return float(np.quantile(np.concatenate(differences), quantile) / np.abs(exact).max())


def count_operations(points: Array, order: int) -> float:
    """Per target: the moments, the factorisation, and each stencil's solve and weights."""
    count, d = points.shape
    basis, moments = math.comb(order + d, d), math.comb(2 * order + d, d)
    neighbours = 1.6**d * basis
    stencil = 2 * basis**2 + 2 * neighbours * basis
    return float(count * (2 * neighbours * moments + basis**3 / 3 + (1 + d) * stencil))


def compare_stencils(cloud: Cloud, order: int, input_points: Array) -> Row:
    # Compadre has no single precision.
    points = input_points.astype(np.float64)
    is_target = (cloud, order) in TARGET_CASES
    runs = 3 if is_target else 1
    stencils, peer = time_peer(lambda: Stencils(points, order), runs)
    results, ours = time_ours(
        {"job": "stencils", "order": order}, runs, points=input_points, field=evaluate_wave(points)
    )
    difference = compute_difference(cloud, points, results, stencils.apply(evaluate_wave(points)))
    row = Row(
        f"Stencils, order {order}",
        cloud.format_label(points),
        ours,
        "Compadre",
        peer,
        difference,
        TOLERANCE,
    )
    # Rounding grows with the inverse square of the spacing.
    row.tolerance += 1e-14 * len(points) ** (2 / points.shape[1])
    if is_target:
        row.bar, row.load = "stencils", {"f64": count_operations(points, order)}
    return row


def compare_library() -> Iterator[Row]:
    for cloud, order in TARGET_CASES + OTHER_CASES if THREADS > 1 else TARGET_CASES[::2]:
        if (points := cloud.load_points()) is not None:
            yield compare_stencils(cloud, order, points)


def compare_commands() -> Iterator[Row]:
    for cloud, kind in COMMANDS if THREADS > 1 else []:
        points = cloud.generate_points(0)
        with create_input_directory(points=points, u=evaluate_wave(points)) as directory:
            source, outputs = (
                directory / f"in.{kind}",
                [directory / "ours.npz", directory / "peer.npz"],
            )
            if kind == "csv":
                table = np.column_stack([points, evaluate_wave(points)])
                np.savetxt(source, table, delimiter=",", header="x,y,u", comments="")
            options = ["--field", "u", "--op", ",".join(OPERATORS), "--out", outputs[0]]
            ours, peer = time_commands(["derive", source, *options], ["derive", outputs[1], source])
            difference = compute_difference(
                cloud, points, *(dict(np.load(path)) for path in outputs)
            )
        given = f"{cloud.format_label(points)}, .{kind}"
        yield Row("`sciml derive`", given, ours, "Compadre", peer, difference, TOLERANCE)


def main() -> None:
    kokkos = compadre.KokkosParser()
    write_rows(compare_library(), compare_commands())
    differences = dict(compadre_features.compare_all_features()) if THREADS > 1 else {}
    del kokkos
    if differences:
        print(
            f"{len(differences)} shared features differ by at most {max(differences.values()):.0e}"
        )
    if differing := [
        name for name, difference in differences.items() if not difference <= TOLERANCE
    ]:
        sys.exit(f"Compadre differs from us in: {'; '.join(differing)}")


if __name__ == "__main__":
    main()
