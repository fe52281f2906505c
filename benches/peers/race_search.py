"""Neighbour search against pykdtree and SciPy, and the product of stencils against SciPy's CSR.

A search builds its index and finds the neighbours of every point of the cloud.
"""

import math
from collections.abc import Iterator

import numpy as np
from clouds import Array, Cloud
from pykdtree.kdtree import KDTree
from rows import Row
from scipy.sparse import csr_array
from scipy.spatial import cKDTree
from timing import THREADS, compute_relative_error, time_ours, time_peer, write_rows

NEIGHBOUR_COUNT = 20
TARGET_CASES = [Cloud("uniform", 200_000, 2), Cloud("uniform", 200_000, 3)]
OTHER_CASES = [
    Cloud("uniform", 400, 2),
    Cloud("uniform", 2_000_000, 2),
    Cloud("uniform", 200_000, 1),
    Cloud("clustered", 200_000, 3, is_f32=True),
    Cloud("graded", 200_000, 2),
    Cloud("spectral elements"),
    Cloud("uniform", 50_000, 6),
    Cloud("uniform", 3000, 32),
]


def compare_nearest(cloud: Cloud, points: Array) -> Row:
    runs = 3 if cloud in TARGET_CASES else 1
    (distances, _), peer = time_peer(lambda: KDTree(points).query(points, NEIGHBOUR_COUNT), runs)
    results, ours = time_ours({"job": "nearest", "count": NEIGHBOUR_COUNT}, runs, points=points)
    difference = compute_relative_error(results["sums"], distances.sum(axis=1))
    row = Row(
        f"{NEIGHBOUR_COUNT} nearest", cloud.format_label(points), ours, "pykdtree", peer, difference
    )
    row.tolerance, row.bar = 1e-6 if cloud.is_f32 else 1e-12, "search" * (cloud in TARGET_CASES)
    return row


def compare_radius_search(cloud: Cloud) -> Row:
    """SciPy's fastest form gives each pair once, unsorted and without its distance."""
    points, radius = cloud.generate_points(0), math.sqrt(NEIGHBOUR_COUNT / math.pi / cloud.size)
    pairs, peer = time_peer(
        lambda: cKDTree(points, balanced_tree=False, boxsize=1.0).query_pairs(
            radius, output_type="ndarray"
        )
    )
    job = {"job": "within", "radius": radius, "periods": [1.0, 1.0]}
    results, ours = time_ours(job, points=points)
    sums = np.arange(len(points)) + np.bincount(pairs.ravel(), pairs[:, ::-1].ravel(), len(points))
    difference = compute_relative_error(results["sums"], sums)
    return Row(
        "Within a radius",
        f"{cloud.format_label(points)}, periodic",
        ours,
        "SciPy",
        peer,
        difference,
    )


def compare_product(cloud: Cloud, fields: int) -> Row:
    points = cloud.generate_points(0)
    field = np.random.default_rng(0).random((len(points), fields))
    job = {"job": "apply", "order": 2, "export": True}
    results, _ = time_ours(job, with_variants=False, points=points, field=field)
    _, ours = time_ours(job | {"export": False}, points=points, field=field)
    indices = (results[name].astype(np.int32) for name in ("columns", "row_starts"))
    matrix = csr_array((results["values"], *indices))
    result, peer = time_peer(lambda: matrix @ field.squeeze())
    given = f"{cloud.format_label(points)}, {fields} field{'s' * (fields > 1)}"
    row = Row(
        "Applying stencils",
        given,
        ours,
        "SciPy",
        peer,
        compute_relative_error(results["result"], result),
        1e-12,
    )
    row.load = {"bytes": 12 * matrix.nnz + 2 * field.nbytes}
    return row


def compare_all() -> Iterator[Row]:
    for cloud in TARGET_CASES + OTHER_CASES if THREADS > 1 else TARGET_CASES[1:]:
        if (points := cloud.load_points()) is not None:
            yield compare_nearest(cloud, points)
    if THREADS > 1:
        yield compare_radius_search(TARGET_CASES[0])
        yield compare_product(Cloud("grid", 1_000_000, 2), 1)
        yield compare_product(Cloud("grid", 100_000, 2), 32)


if __name__ == "__main__":
    write_rows(compare_all())
