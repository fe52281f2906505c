"""Distances between point sets by SciPy and pykdtree, which load quickly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pykdtree.kdtree import KDTree
from scipy.optimize import linear_sum_assignment
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist, directed_hausdorff

Array = NDArray[Any]

# From this many dimensions a matrix product gives distances faster than cdist.
MIN_PRODUCT_DIMENSION = 8


def compute_costs(a: Array, b: Array, p: int) -> Array:
    """All distances to the power p, by the fastest method."""
    if a.shape[1] < MIN_PRODUCT_DIMENSION:
        return np.asarray(cdist(a, b, "sqeuclidean" if p == 2 else "euclidean"))
    squares: Array = a @ (-2 * b.T)
    squares += np.einsum("ij,ij->i", a, a)[:, None]
    squares += np.einsum("ij,ij->i", b, b)
    return squares if p == 2 else np.sqrt(squares, out=squares)


def compute_assignment(a: Array, b: Array, p: int) -> float:
    matrix = compute_costs(a, b, p)
    return float(matrix[linear_sum_assignment(matrix)].mean() ** (1 / p))


def compute_mmd(a: Array, b: Array, bandwidth: float) -> float:
    def compute_mean_kernel(x: Array, y: Array) -> float:
        matrix = compute_costs(x, y, 2)
        matrix *= -0.5 / bandwidth**2
        return float(np.exp(matrix, out=matrix).mean())

    return float(
        np.sqrt(
            compute_mean_kernel(a, a) + compute_mean_kernel(b, b) - 2 * compute_mean_kernel(a, b)
        )
    )


def query_ckdtree(x: Array, y: Array) -> Any:
    """The distance from each x to its nearest y."""
    tree = cKDTree(y, balanced_tree=False, compact_nodes=False)
    return tree.query(x, workers=-1 if len(x) > 1000 else 1)[0]


def query_pykdtree(x: Array, y: Array) -> Any:
    """As `query_ckdtree`."""
    return KDTree(y).query(x)[0]


def compute_hausdorff(a: Array, b: Array, query_nearest: Any) -> float:
    return float(max(query_nearest(a, b).max(), query_nearest(b, a).max()))


def compute_chamfer(a: Array, b: Array, query_nearest: Any) -> float:
    return float(query_nearest(a, b).mean() + query_nearest(b, a).mean())


def compute_early_exit_hausdorff(a: Array, b: Array) -> float:
    return float(max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0]))
