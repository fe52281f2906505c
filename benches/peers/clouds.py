"""The generated and the public clouds that the scoreboard runs on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import DATA, time_ours

Array = NDArray[Any]

# Public files, and how many of their coordinates vary.
PUBLIC_CLOUDS = {
    "wind mesh": ("snapshots/velocity0.20.csv", 2),
    "spectral elements": ("snapshots/cylinder_nektar_t0_vorticity.mat", 2),
    "splash": ("particles/double_dam_break_frame_26_4732_particles.vtk", 3),
}


def create_jittered_grid(dimension: int, side: int) -> Array:
    random = np.random.default_rng(side)
    cells = np.indices([side] * dimension).reshape(dimension, -1).T
    points = (cells + 0.5 + random.uniform(-0.25, 0.25, cells.shape)) / side
    return np.ascontiguousarray(random.permutation(points))


def read_public_cloud(name: str) -> Array | None:
    """A public cloud scaled into the unit cube, or None if the file is absent."""
    file, dimension = PUBLIC_CLOUDS[name]
    if not (DATA / file).exists():
        return None
    job = {"job": "read", "path": str(DATA / file)}
    points = time_ours(job, with_variants=False)[0]["points"][:, :dimension]
    return np.ascontiguousarray((points - points.min(axis=0)) / np.ptp(points, axis=0).max())


@dataclass(frozen=True)
class Cloud:
    """The specification of a cloud. A public cloud has its own size and dimension."""

    kind: str
    size: int = 0
    dimension: int = 0
    is_f32: bool = False

    def load_points(self, seed: int = 0) -> Array | None:
        points = (
            read_public_cloud(self.kind)
            if self.kind in PUBLIC_CLOUDS
            else self.generate_points(seed)
        )
        return points.astype(np.float32) if self.is_f32 and points is not None else points

    def generate_points(self, seed: int) -> Array:
        random, shape = np.random.default_rng(seed), (self.size, self.dimension)
        if self.kind == "grid":
            return create_jittered_grid(self.dimension, round(self.size ** (1 / self.dimension)))
        if self.kind == "uniform":
            return random.random(shape)
        noise = random.standard_normal(shape)
        if self.kind == "clustered":
            centres = np.random.default_rng(100).random((20, self.dimension))
            return np.asarray(random.choice(centres, self.size) + 0.02 * noise)
        # A ball whose spacing grows a thousandfold from the centre outwards.
        directions = noise / np.linalg.norm(noise, axis=1, keepdims=True)
        return np.asarray(directions * 1000.0 ** -random.random((self.size, 1)))

    def format_label(self, points: Array) -> str:
        return f"{len(points):,} × {points.shape[1]}, {self.kind}" + ", f32" * self.is_f32
