"""`sciml simulate dam-break` against PySPH, over the same span of the same dam break.

PySPH runs the scheme of its own dam-break example, with OpenMP. Only its time loop is timed; our
time includes the set-up and the frames. Each side takes the steps that its own scheme needs.
"""

import contextlib
import io
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rows import Row, Timing
from timing import SCIML, add_timing_variants, create_input_directory, run_measured, write_rows

WIDTH = 0.146
GRAVITY = 9.81
DENSITY = 1000.0
TIME_UNIT = math.sqrt(WIDTH / (2 * GRAVITY))
END_TIME = 2.5
"""The fronts are compared up to this t√(2g/a)."""
SMOOTHING = 1.3
WALL_LAYERS = 3
"""Enough to fill the kernel's support of 2.6 spacings."""
FRONT_TOLERANCE = 0.05
RESOLUTION = 44
"""Particles across the column."""


def scale_to_end_time(
    front: NDArray[np.float64], seconds: float, megabytes: float | None = None
) -> Timing:
    """The time that a run takes to reach the end."""
    return Timing(seconds * END_TIME / float(front[-1, 0]), megabytes)


def create_tank(resolution: int) -> list[Any]:
    """The column, and the floor and walls as high as the liquid gets before the end."""
    from pysph.base.utils import get_particle_array

    spacing = WIDTH / resolution
    i, j = np.mgrid[
        -WALL_LAYERS : 4 * resolution + WALL_LAYERS, -WALL_LAYERS : 2 * resolution + WALL_LAYERS
    ]
    wall = (i < 0) | (j < 0) | (i >= 4 * resolution)
    column = ~wall & (i < resolution) & (j < 2 * resolution)
    return [
        get_particle_array(
            name=name,
            x=(i[mask] + 0.5) * spacing,
            y=(j[mask] + 0.5) * spacing,
            h=SMOOTHING * spacing,
            m=DENSITY * spacing**2,
            rho=DENSITY,
        )
        for name, mask in [("fluid", column), ("boundary", wall)]
    ]


def run_pysph(resolution: int, options: list[str]) -> tuple[Any, Timing]:
    """Runs PySPH, recording the front after every step."""
    from pysph.base.kernels import WendlandQuintic
    from pysph.solver.application import Application
    from pysph.sph.integrator import PECIntegrator
    from pysph.sph.scheme import WCSPHScheme

    spacing = WIDTH / resolution
    smoothing, sound = SMOOTHING * spacing, 10 * math.sqrt(4 * GRAVITY * WIDTH)
    front, step_times = [(0.0, 1.0)], []

    class DamBreak(Application):  # type: ignore[misc,unused-ignore]
        def create_scheme(self) -> Any:
            return WCSPHScheme(
                ["fluid"], ["boundary"], dim=2, rho0=DENSITY, c0=sound, h0=smoothing,
                hdx=SMOOTHING, gy=-GRAVITY, alpha=0.1, beta=0.0, gamma=7.0, hg_correction=True,
            )  # fmt: skip

        def configure_scheme(self) -> None:
            self.scheme.configure_solver(
                integrator_cls=PECIntegrator, kernel=WendlandQuintic(dim=2), fixed_h=True,
                adaptive_timestep=True, dt=0.125 * smoothing / sound, tf=END_TIME * TIME_UNIT,
            )  # fmt: skip

        def create_particles(self) -> list[Any]:
            arrays = create_tank(resolution)
            self.scheme.setup_properties(arrays)
            return arrays

        def post_step(self, solver: Any) -> None:
            edge = self.particles[0].x.max() + spacing / 2
            front.append(((solver.t + solver.dt) / TIME_UNIT, edge / WIDTH))
            step_times.append(time.perf_counter())

    with contextlib.redirect_stdout(io.StringIO()):
        DamBreak().run(["--openmp", "--disable-output", "--quiet", *options])
    return np.array(front), scale_to_end_time(np.array(front), step_times[-1] - step_times[0])


def compare_dam_break() -> Iterator[Row]:
    with create_input_directory() as directory:

        def run_ours() -> tuple[Any, Timing]:
            command = [
                SCIML,
                "simulate",
                "dam-break",
                "--resolution",
                RESOLUTION,
                "--out",
                directory,
            ]
            process = run_measured([*command, "--json"])
            front = np.array(process.report["front"])
            return front, scale_to_end_time(
                front, process.report["seconds"], process.process_timing.megabytes
            )

        front, ours = run_ours()
        add_timing_variants(ours, lambda: run_ours()[1])
        # Which of these is faster depends on the machine, so PySPH tries both.
        runs = [
            run_pysph(RESOLUTION, ["-d", str(directory), *extra_options])
            for extra_options in ([], ["--cache-nnps"])
        ]
    reference, peer = min(runs, key=lambda result: result[1].seconds)
    times, fronts = front[front[:, 0] <= END_TIME + 1e-9].T
    difference = float(np.abs(fronts / np.interp(times, *reference.T) - 1).max())
    given = f"{2 * RESOLUTION**2:,} particles"
    yield Row("SPH dam break", given, ours, "PySPH", peer, difference, FRONT_TOLERANCE)


if __name__ == "__main__":
    write_rows(compare_dam_break())
