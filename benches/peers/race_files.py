"""Reading a million points from the page cache, against the usual Python reader of each format."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import meshio
import netCDF4
import numpy as np
import pandas as pd
import scipy.io
from clouds import Cloud
from rows import Row
from timing import compute_relative_error, create_input_directory, time_ours, time_peer, write_rows

CLOUD = Cloud("uniform", 1_000_000, 3)

Readers = dict[str, Callable[[], Any]]


def compare_readers(path: Path, points: Any, peers: Readers, variant: str = "") -> Row:
    """Each peer reads the whole file, and returns the points or their columns."""
    results, ours = time_ours({"job": "read", "path": str(path)})
    runs = {name: time_peer(read) for name, read in peers.items()}
    name = min(runs, key=lambda name: runs[name][1].seconds)
    theirs = np.asarray(runs[name][0])
    difference = compute_relative_error(results["points"], theirs if len(theirs) > 3 else theirs.T)
    label = f"{CLOUD.format_label(points)}, {path.suffix}{variant}"
    return Row("Reading", label, ours, name, runs[name][1], difference, 1e-15)


def compare_tables(directory: Path, points: Any) -> Iterator[Row]:
    table, parquet = directory / "in.csv", directory / "in.parquet"
    np.savetxt(table, points, "%.9f", delimiter=",", header="x,y,z", comments="")
    readers: Readers = {
        "NumPy": lambda: np.loadtxt(table, delimiter=",", skiprows=1),
        "pandas": lambda: pd.read_csv(table),
    }
    yield compare_readers(table, points, readers)
    pd.DataFrame(points, columns=list("xyz")).to_parquet(parquet)
    yield compare_readers(parquet, points, {"pandas": lambda: pd.read_parquet(parquet)})


def compare_netcdf(directory: Path, points: Any) -> Iterator[Row]:
    path = directory / "in.nc"

    def read_columns() -> list[Any]:
        with netCDF4.Dataset(path) as file:
            return [file[name][:] for name in "xyz"]

    for variant in [" 3", " 4", " 4, zlib"]:
        with netCDF4.Dataset(
            path, "w", format="NETCDF4" if "4" in variant else "NETCDF3_CLASSIC"
        ) as file:
            file.createDimension("point", len(points))
            for name, column in zip("xyz", points.T, strict=True):
                file.createVariable(name, "f8", "point", zlib="zlib" in variant)[:] = column
        yield compare_readers(path, points, {"netCDF4": read_columns}, variant)


def compare_arrays(directory: Path, points: Any) -> Iterator[Row]:
    archive, matlab, hdf5 = (directory / name for name in ["in.npz", "in.mat", "in.h5"])
    yield compare_readers(archive, points, {"NumPy": lambda: np.load(archive)["points"]})
    readers: Readers = {
        "SciPy": lambda: [row for (row,) in map(scipy.io.loadmat(matlab).get, "xyz")]
    }
    for variant in ["", ", zlib"]:
        scipy.io.savemat(
            matlab, dict(zip("xyz", points.T, strict=True)), do_compression=bool(variant)
        )
        yield compare_readers(matlab, points, readers, variant)
    with h5py.File(hdf5, "w") as file:
        file["points"] = points
    yield compare_readers(hdf5, points, {"h5py": lambda: h5py.File(hdf5)["points"][:]})


def compare_meshes(directory: Path, points: Any) -> Iterator[Row]:
    """Each mesh has a field and a million triangles."""
    triangles = (np.arange(len(points))[:, None] + np.arange(3)) % len(points)
    mesh = meshio.Mesh(points, [("triangle", triangles)], {"u": points[:, 0]})
    for name, options in [
        ("a.vtu", {}),
        ("a.vtk", {}),
        ("a.xdmf", {}),
        ("a.dat", {"file_format": "tecplot"}),
    ]:
        path = directory / name
        mesh.write(path, **options)
        readers: Readers = {"meshio": lambda: meshio.read(path, **options).points}  # noqa: B023
        yield compare_readers(path, points, readers)


def compare_formats() -> Iterator[Row]:
    points = CLOUD.generate_points(0)
    with create_input_directory(points=points) as directory:
        for compare in [compare_arrays, compare_tables, compare_netcdf, compare_meshes]:
            yield from compare(directory, points)


if __name__ == "__main__":
    write_rows(compare_formats())
