"""Exact DMD against PyDMD. Our seconds include the reconstruction error; PyDMD's are its `fit`."""

import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydmd import DMD
from rows import Row, Timing
from timing import (
    BINARIES,
    DATA,
    MIN_TOTAL_SECONDS,
    SCIML,
    add_timing_variants,
    create_input_directory,
    run_measured,
    time_commands,
    time_peer,
    write_rows,
)

RANK = 20
# Channels and times.
CASES = [(400, 60), (4_000, 900), (200_000, 300)]
# The signal's amplitude is about 2.
NOISE = 0.01
TOLERANCE = 1e-8


def build_arguments(path: Path, rank: int, options: list[str]) -> list[object]:
    return ["dmd", path, "--json", "--method", "exact", "--rank", rank, *options]


def compute_spectrum_distance(command: list[object], eigenvalues: NDArray[Any]) -> float:
    """The Hausdorff distance of the command's spectrum from these."""
    ours = np.array(run_measured([SCIML, *command]).report["eigenvalues"]) @ [1, 1j]
    distances = np.abs(ours[:, None] - eigenvalues)
    return float(max(distances.min(0).max(), distances.min(1).max()))


def generate_snapshots(channels: int, times: int) -> NDArray[Any]:
    """Ten damped travelling waves, and noise."""
    random = np.random.default_rng(0)
    rates = -random.uniform(0, 2 / times, RANK // 2) + 1j * np.linspace(0.1, 2.5, RANK // 2)
    time_courses = np.exp(np.arange(times)[:, None] * rates)
    rows: NDArray[Any] = random.standard_normal((times, channels))
    rows *= NOISE
    rows += np.hstack([time_courses.real, time_courses.imag]) @ random.standard_normal(
        (RANK, channels)
    )
    return rows


def fit_pydmd(rows: NDArray[Any], rank: int) -> Any:
    return DMD(svd_rank=rank, exact=True).fit(rows.T).eigs


def compare_dmd(name: str, path: Path, rows: NDArray[Any], rank: int, options: list[str]) -> Row:
    """The library is timed on the `rows`, and the command's result for their file is checked."""
    repeat = json.dumps({"runs": 1, "budget": MIN_TOTAL_SECONDS})
    with create_input_directory(snapshots=np.ascontiguousarray(rows)) as directory:

        def time_our_fit() -> Timing:
            return run_measured(
                [BINARIES / "race_dmd", repeat, directory / "in.npz", rank]
            ).get_reported_timing()

        ours = add_timing_variants(time_our_fit(), time_our_fit, has_simd_kernels=False)
    eigenvalues, peer = time_peer(lambda: fit_pydmd(rows, rank))
    difference = compute_spectrum_distance(build_arguments(path, rank, options), eigenvalues)
    given = f"{rows.shape[1]:,} × {len(rows):,}, {name}"
    return Row(f"DMD, rank {rank}", given, ours, "PyDMD", peer, difference, TOLERANCE)


def compare_on_waves() -> Iterator[Row]:
    for channels, times in CASES:
        rows = generate_snapshots(channels, times)
        with create_input_directory() as directory:
            path, peer_output = directory / "snapshots.npy", directory / "peer.npy"
            np.save(path, rows)
            yield (row := compare_dmd("waves", path, rows, RANK, []))
            if (channels, times) == CASES[1]:
                command = build_arguments(path, RANK, [])
                ours, peer = time_commands(command, ["dmd", peer_output, path, RANK])
                difference = compute_spectrum_distance(command, np.load(peer_output))
                yield Row(
                    "`sciml dmd`", f"{row.given}, .npy", ours, "PyDMD", peer, difference, TOLERANCE
                )


def compare_on_public_data(directory: Path) -> Iterator[Row]:
    if not directory.is_dir():
        return
    wind = sorted(directory.glob("velocity0.*.csv"))
    winds = np.array([np.loadtxt(path, delimiter=",", skiprows=1)[:, 0] for path in wind])
    wake = np.loadtxt(directory / "a.dat")[:, 1:]
    yield compare_dmd("cylinder wake", directory / "a.dat", wake, 9, [])
    yield compare_dmd("wind", directory / "velocity0.*.csv", winds, 6, ["--field", "U:0"])
    heat, waves, time_axis_options = (
        directory / "heat_90.npy",
        directory / "input_sample.npy",
        ["--time-axis", "1"],
    )
    yield compare_dmd("heat", heat, np.load(heat).T, 4, time_axis_options)
    if (
        not compute_spectrum_distance(
            build_arguments(waves, 2, time_axis_options), fit_pydmd(np.load(waves).T, 2)
        )
        <= TOLERANCE
    ):
        sys.exit(f"the eigenvalues of the complex snapshots in {waves} differ from PyDMD's")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write_rows(compare_on_waves(), compare_on_public_data(DATA / "snapshots"))
