"""Distances between point sets, against the best of POT, SciPy, pykdtree and GeomLoss."""

import multiprocessing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import ot
import scipy_distances
import torch
from clouds import Array, Cloud
from geomloss import SamplesLoss
from rows import Row, Timing
from scipy_distances import compute_costs
from timing import (
    MIN_TOTAL_SECONDS,
    SCIML,
    THREADS,
    create_input_directory,
    run_measured,
    time_commands,
    time_ours,
    time_peer,
    write_rows,
)

NEAR_COPY, SAME_DISTRIBUTION, SHELL = SHAPES = ["near copy", "same law", "other shape"]
W2_TARGET_CLOUD = Cloud("uniform", 5000, 2)
CASES = [
    ("W2", W2_TARGET_CLOUD, SHAPES),
    ("W2", Cloud("uniform", 100, 2), SHAPES),
    ("W2", Cloud("uniform", 50_000, 2), [SAME_DISTRIBUTION]),
    ("W2", Cloud("uniform", 50_000, 1), [SAME_DISTRIBUTION]),
    ("W2", Cloud("clustered", 3000, 3, is_f32=True), [SAME_DISTRIBUTION]),
    ("W2", Cloud("splash"), [NEAR_COPY]),
    ("W2", Cloud("uniform", 5000, 64), [NEAR_COPY, SAME_DISTRIBUTION]),
    ("W2", Cloud("uniform", 100, 64), [NEAR_COPY, SAME_DISTRIBUTION]),
    ("W1", W2_TARGET_CLOUD, [NEAR_COPY]),
    ("W1", Cloud("graded", 3000, 2), [SAME_DISTRIBUTION]),
    ("W1", Cloud("uniform", 100, 64), [SAME_DISTRIBUTION]),
    ("Sinkhorn", W2_TARGET_CLOUD, [SAME_DISTRIBUTION]),
    ("Sinkhorn", Cloud("uniform", 100, 2), [SAME_DISTRIBUTION]),
    ("Sinkhorn", Cloud("uniform", 2000, 64), [NEAR_COPY]),
    ("Sinkhorn", Cloud("uniform", 100, 64), [NEAR_COPY]),
    ("MMD", W2_TARGET_CLOUD, [SAME_DISTRIBUTION]),
    ("MMD", Cloud("uniform", 100, 2), [SHELL]),
    ("MMD", Cloud("uniform", 5000, 64), [SAME_DISTRIBUTION]),
    ("MMD", Cloud("uniform", 100, 64), [NEAR_COPY]),
    ("Hausdorff", Cloud("uniform", 200_000, 3), [SAME_DISTRIBUTION, SHELL]),
    ("Hausdorff", Cloud("uniform", 100, 3), [SAME_DISTRIBUTION]),
    ("Hausdorff", Cloud("uniform", 2_000_000, 3), [SAME_DISTRIBUTION]),
    ("Hausdorff", Cloud("graded", 200_000, 2, is_f32=True), [SAME_DISTRIBUTION]),
    ("Hausdorff", Cloud("uniform", 5000, 64), [NEAR_COPY, SAME_DISTRIBUTION]),
    ("Hausdorff", Cloud("uniform", 100, 64), [NEAR_COPY, SAME_DISTRIBUTION]),
    ("Chamfer", Cloud("clustered", 200_000, 3), [SAME_DISTRIBUTION]),
    ("MSE", Cloud("uniform", 200_000, 3), [SAME_DISTRIBUTION]),
]
ONE_THREAD_CASES = [
    ("W2", W2_TARGET_CLOUD, [NEAR_COPY]),
    ("MMD", Cloud("uniform", 5000, 64), [SAME_DISTRIBUTION]),
]
COMMANDS = [
    ("W2", W2_TARGET_CLOUD, NEAR_COPY),
    ("Hausdorff", Cloud("uniform", 200_000, 3), SAME_DISTRIBUTION),
]

# Our default stopping rule, which POT is given too: the L1 error of the marginals.
MARGINAL_ERROR = 1e-6
# Above this many points the dense peers' matrices do not fit in memory.
MAX_DENSE_POINTS = 20_000


@dataclass(frozen=True)
class Peer:
    """One way to compute a metric."""

    name: str
    run: Callable[[Array, Array], float]
    # An inexact peer may disagree without failing the comparison.
    exact: bool = True
    # Whether its time counts even then.
    always_counts: bool = False


def create_cloud_pair(cloud: Cloud, shape: str) -> tuple[Array, Array] | None:
    """A cloud, and a shuffled noisy copy, a second sample or a spherical shell."""
    if (a := cloud.load_points()) is None:
        return None
    random = np.random.default_rng(2)
    noise = random.standard_normal(a.shape)
    if shape == NEAR_COPY:
        return a, random.permutation(a + 0.01 * noise).astype(a.dtype)
    if shape == SAME_DISTRIBUTION:
        return a, cloud.generate_points(seed=1).astype(a.dtype)
    radius = 0.4 * np.sqrt(a.shape[1] / 2) + 0.05 * random.standard_normal((len(a), 1))
    return a, 0.6 + radius * noise / np.linalg.norm(noise, axis=1, keepdims=True)


def run_pot_simplex(a: Array, b: Array, p: int) -> float:
    return float(ot.emd2([], [], compute_costs(a, b, p), numItermax=10**10) ** (1 / p))


def run_pot_1d(a: Array, b: Array, p: int) -> float:
    return float(ot.wasserstein_1d(a[:, 0], b[:, 0], p=p) ** (1 / p))


def run_numpy_mse(a: Array, b: Array) -> float:
    difference = (a - b).ravel()
    return float(np.einsum("i,i", difference, difference) / difference.size)


def run_pot_sinkhorn(a: Array, b: Array, epsilon: float) -> float:
    weights = np.full(len(a), 1 / len(a))

    def compute_entropic_cost(x: Array, y: Array) -> float:
        # POT measures the error in the L2 norm.
        _, log = ot.sinkhorn(
            weights,
            weights,
            compute_costs(x, y, 2),
            epsilon,
            numItermax=10**6,
            stopThr=MARGINAL_ERROR / np.sqrt(len(a)),
            log=True,
        )
        return float(epsilon * np.log(log["u"] * log["v"] / weights**2).mean())

    return (
        compute_entropic_cost(a, b)
        - (compute_entropic_cost(a, a) + compute_entropic_cost(b, b)) / 2
    )


def run_geomloss(a: Array, b: Array, loss: str, blur: float, dtype: torch.dtype) -> float:
    """Twice GeomLoss's value, which is ours for Sinkhorn and our square for MMD."""
    x, y = torch.tensor(a, dtype=dtype), torch.tensor(b, dtype=dtype)
    with torch.no_grad():
        return 2 * float(SamplesLoss(loss, blur=blur, backend="tensorized")(x, y))


def run_geomloss_mmd(a: Array, b: Array, bandwidth: float, dtype: torch.dtype) -> float:
    return float(np.sqrt(max(run_geomloss(a, b, "gaussian", bandwidth, dtype), 0)))


def list_peers(metric: str, shape: str, points: int, dimension: int) -> tuple[float, list[Peer]]:
    """The metric's ε or bandwidth, which grows with the cube's diagonal, and its peers.

    The peer that is likely to be fastest comes first, so that the others can be stopped early.
    """
    scale = (dimension / 2) ** 0.5
    if metric == "MSE":
        return 0, [Peer("NumPy", run_numpy_mse)]
    if metric in ("Hausdorff", "Chamfer"):
        compute_metric = getattr(scipy_distances, f"compute_{metric.lower()}")
        peers = [
            Peer("pykdtree", partial(compute_metric, query_nearest=scipy_distances.query_pykdtree)),
            Peer("SciPy", partial(compute_metric, query_nearest=scipy_distances.query_ckdtree)),
        ]
        early = [Peer("SciPy", scipy_distances.compute_early_exit_hausdorff)] * (
            metric == "Hausdorff"
        )
        exits_early = shape == SHELL or (shape == SAME_DISTRIBUTION and dimension > 3)
        return 0, early + peers if exits_early else peers + early
    if metric == "Sinkhorn":
        blur = 0.05 * scale
        annealed = partial(run_geomloss, loss="sinkhorn", blur=blur, dtype=torch.float32)
        pot = Peer("POT", partial(run_pot_sinkhorn, epsilon=2 * blur**2))
        return 2 * blur**2, [pot, Peer("GeomLoss", annealed, exact=False)]
    if metric == "MMD":
        dense = partial(run_geomloss_mmd, bandwidth=0.2 * scale)
        run_f32 = partial(dense, dtype=torch.float32)
        return 0.2 * scale, [
            Peer("SciPy", partial(scipy_distances.compute_mmd, bandwidth=0.2 * scale)),
            Peer("GeomLoss", partial(dense, dtype=torch.float64), exact=False),
            Peer("GeomLoss f32", run_f32, exact=False, always_counts=True),
        ]
    p = int(metric[1])
    if dimension == 1:
        return 0, [Peer("POT", partial(run_pot_1d, p=p))]
    peers = [
        Peer("POT", partial(run_pot_simplex, p=p)),
        Peer("SciPy", partial(scipy_distances.compute_assignment, p=p)),
    ]
    return 0, peers[:: -1 if shape == NEAR_COPY else 1] if points <= MAX_DENSE_POINTS else []


def time_in_subprocess(
    peer: Peer, a: Array, b: Array, best: Timing | None
) -> tuple[float, Timing] | None:
    """Times a peer in its own process, and stops it once it cannot be the best."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(time_peer(lambda: peer.run(a, b))))
    process.start()
    sender.close()
    timeout = None if best is None else best.seconds + 4 * MIN_TOTAL_SECONDS
    result = receiver.recv() if receiver.poll(timeout) else None
    process.kill()
    process.join()
    return result


def compare_metric(metric: str, cloud: Cloud, shape: str, a: Array, b: Array) -> Row:
    parameter, peers = list_peers(metric, shape, *a.shape)
    job = {"job": "metric", "name": metric, "parameter": parameter}
    results, ours = time_ours(job, points=a, other=b)
    row = Row(metric, f"{cloud.format_label(a)}, {shape}", ours)
    row.tolerance = 1e-4 if metric == "Sinkhorn" else 1e-6 if cloud.is_f32 else 1e-8
    row.bar = "W2" if (metric, cloud) == ("W2", W2_TARGET_CLOUD) else ""
    if metric == "MMD" and a.size > 100_000:
        # A product and a sum for each axis of each distinct pair.
        row.load = {"f64": (len(a) + len(b)) ** 2 * a.shape[1]}
    for peer in peers:
        if (result := time_in_subprocess(peer, a, b, row.peer)) is None:
            continue
        difference, timing = abs(result[0] / float(results["value"]) - 1), result[1]
        row.gap = float(np.max([row.gap, difference if peer.exact else 0]))
        is_eligible = peer.exact or peer.always_counts or difference <= row.tolerance
        if is_eligible and (row.peer is None or timing.seconds < row.peer.seconds):
            row.peer_name, row.peer = peer.name, timing
    return row


def compare_library() -> Iterator[Row]:
    for metric, cloud, shapes in CASES if THREADS > 1 else ONE_THREAD_CASES:
        for shape in shapes:
            if pair := create_cloud_pair(cloud, shape):
                yield compare_metric(metric, cloud, shape, *pair)


def compare_commands() -> Iterator[Row]:
    for metric, cloud, shape in COMMANDS if THREADS > 1 else []:
        if (pair := create_cloud_pair(cloud, shape)) is None:
            continue
        a, b = pair
        with create_input_directory() as directory:
            paths, name = [directory / "a.npy", directory / "b.npy"], metric.lower()
            np.save(paths[0], a)
            np.save(paths[1], b)
            arguments = ["compare", *paths, "--metric", name, "--json"]
            ours, peer = time_commands(arguments, [name, directory / "peer.npy", *paths])
            difference = abs(
                run_measured([SCIML, *arguments]).report[name] / np.load(directory / "peer.npy") - 1
            )
        given, peer_name = (
            f"{cloud.format_label(a)}, {shape}, .npy",
            "SciPy" if name == "w2" else "pykdtree",
        )
        yield Row(
            f"`sciml compare`, {metric}", given, ours, peer_name, peer, float(difference), 1e-8
        )


if __name__ == "__main__":
    write_rows(compare_library(), compare_commands())
