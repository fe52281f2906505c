"""What a user of each peer would run in place of `sciml`: `file_to_file.py TASK OUT IN...`.

Each task imports only what it needs, since its start-up is timed.
"""

import sys

import numpy as np


def run_derive(out: str, source: str) -> None:
    import pycompadre as compadre
    from compadre_stencils import Stencils

    if source.endswith(".csv"):
        table = np.loadtxt(source, delimiter=",", skiprows=1)
        points, field = np.ascontiguousarray(table[:, :-1]), np.ascontiguousarray(table[:, -1])
    else:
        points, field = (np.load(source)[name] for name in ("points", "u"))
    kokkos = compadre.KokkosParser()
    np.savez(out, points=points, **Stencils(points, 2).apply(field))
    del kokkos


def run_w2(out: str, a: str, b: str) -> None:
    from scipy_distances import compute_assignment

    np.save(out, compute_assignment(np.load(a), np.load(b), 2))


def run_hausdorff(out: str, a: str, b: str) -> None:
    from pykdtree.kdtree import KDTree

    sets = [np.load(a), np.load(b)]
    np.save(out, max(KDTree(y).query(x)[0].max() for x, y in (sets, sets[::-1])))


def run_dmd(out: str, source: str, rank: str) -> None:
    from pydmd import DMD

    np.save(out, DMD(svd_rank=int(rank), exact=True).fit(np.load(source).T).eigs)


if __name__ == "__main__":
    globals()[f"run_{sys.argv[1]}"](*sys.argv[2:])
