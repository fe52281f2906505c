"""The settings and the timing methods that all groups of the scoreboard use."""

import contextlib
import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from rows import Row, Timing

T = TypeVar("T")

HERE = Path(__file__).parent
# scoreboard.py sets these; the defaults let a group run alone from the repository's root.
BINARIES = Path(os.environ.get("SCOREBOARD_BINARIES", "target/release"))
DATA = Path(os.environ.get("SCOREBOARD_DATA", "../shared/data"))
CORES = os.environ.get("SCOREBOARD_CORES", ",".join(map(str, os.sched_getaffinity(0))))
THREADS = CORES.count(",") + 1
SCIML = str(BINARIES / "sciml")

# On both sides runs repeat until this many seconds are spent, and the best counts.
MIN_TOTAL_SECONDS = 0.25
# A shorter call is too small to measure a gain from threads.
MIN_THREAD_GAIN_SECONDS = 0.01
THREAD_GAIN_ROUNDS = 2


def repeat_call(work: Callable[[], T], runs: int) -> Iterator[T]:
    """At least this many results, and more until MIN_TOTAL_SECONDS have passed."""
    start = time.perf_counter()
    while runs > 0 or time.perf_counter() - start < MIN_TOTAL_SECONDS:
        runs -= 1
        yield work()


def read_resident_megabytes(key: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{key}:\s*(\d+)", status)[0]) * 1024e-6


def time_peer(work: Callable[[], T], runs: int = 1) -> tuple[T, Timing]:
    """A peer's result and best time. Its memory is what it adds to this process."""
    # Memory that earlier work freed would otherwise be reused without being counted.
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, results = read_resident_megabytes("VmRSS"), list[T]()

    def time_once() -> float:
        results.clear()
        start = time.perf_counter()
        results.append(work())
        return time.perf_counter() - start

    seconds = min(repeat_call(time_once, runs))
    return results[0], Timing(seconds, read_resident_megabytes("VmHWM") - before)


@dataclass
class ProcessResult:
    """The output, time and peak memory of a finished process."""

    lines: list[str]
    process_timing: Timing

    @property
    def report(self) -> Any:
        return json.loads("\n".join(self.lines))

    def get_reported_timing(self, key: str = "seconds") -> Timing:
        """The time that the process reported for its own work."""
        return Timing(self.report[key], self.process_timing.megabytes)


def run_measured(command: Sequence[object], standard_input: str = "") -> ProcessResult:
    """Runs a command on this group's cores, and measures it."""
    wrapper = [sys.executable, "-IS", str(HERE / "measure_process.py"), CORES, *map(str, command)]
    # Binding is for the peer's OpenMP, and would pin a program of ours that links libtorch.
    is_peer = command[0] == sys.executable
    environment = {
        name: value for name, value in os.environ.items() if is_peer or "OMP_P" not in name
    }
    process = subprocess.run(
        wrapper, input=standard_input, capture_output=True, text=True, env=environment
    )
    if process.returncode:
        sys.exit(f"{command[0]} failed: {process.stderr}")
    *lines, usage = process.stdout.splitlines()
    return ProcessResult(lines, Timing(*map(float, usage.split())))


def find_best_timing(run: Callable[[], Timing], runs: int = 2) -> Timing:
    return min(repeat_call(run, runs), key=lambda timing: timing.seconds)


@contextlib.contextmanager
def enable_environment_flag(name: str) -> Iterator[None]:
    os.environ[name] = "1"
    try:
        yield
    finally:
        del os.environ[name]


def add_timing_variants(
    timing: Timing, rerun: Callable[[], Timing], has_simd_kernels: bool = True
) -> Timing:
    """Adds the gain over one thread, and our time with AVX2 if the work uses our SIMD kernels."""
    if has_simd_kernels and " avx512f " in Path("/proc/cpuinfo").read_text():
        with enable_environment_flag("SCIML_NO_AVX512"):
            timing.avx2_seconds = rerun().seconds
    if THREADS > 1 and timing.seconds >= MIN_THREAD_GAIN_SECONDS:
        # Interleaved, since the machine's speed drifts between one run and the next.
        one_thread_seconds, all_threads_seconds = list[float](), list[float]()
        for _ in range(THREAD_GAIN_ROUNDS):
            with enable_environment_flag("RAYON_NUM_THREADS"):
                one_thread_seconds.append(rerun().seconds)
            all_threads_seconds.append(rerun().seconds)
        timing.thread_gain = min(one_thread_seconds) / min(all_threads_seconds)
    return timing


@contextlib.contextmanager
def create_input_directory(**arrays: Any) -> Iterator[Path]:
    """A temporary directory, with these arrays in `in.npz`."""
    with tempfile.TemporaryDirectory() as name:
        np.savez(Path(name, "in.npz"), **arrays)
        yield Path(name)


def run_job(kind: str, job: dict[str, Any], directory: Path) -> ProcessResult:
    """Runs our library, from `in.npz` to `out.npz`."""
    (directory / "out.npz").unlink(missing_ok=True)
    return run_measured(
        [BINARIES / "race", kind, json.dumps(job), directory / "in.npz", directory / "out.npz"]
    )


def time_ours(
    job: dict[str, Any], runs: int = 1, with_variants: bool = True, **arrays: Any
) -> tuple[dict[str, Any], Timing]:
    """Our library's results and times. Its memory is the whole process's, with the input."""
    job = job | {"runs": runs, "budget": MIN_TOTAL_SECONDS}
    job["single"] = "points" in arrays and arrays["points"].dtype == np.float32
    with create_input_directory(**arrays or {"unused": [0.0]}) as directory:
        timing = run_job("timed", job, directory).get_reported_timing()
        results = dict(np.load(directory / "out.npz"))
        if with_variants:
            add_timing_variants(
                timing,
                lambda: run_job("timed", job, directory).get_reported_timing(),
                job["job"] != "read",
            )
    return results, timing


def time_commands(
    ours: Sequence[object], peer_arguments: Sequence[object]
) -> tuple[Timing, Timing]:
    """The times of `sciml` and of a script around the peer, from start to exit."""

    def time_command() -> Timing:
        return find_best_timing(lambda: run_measured([SCIML, *ours]).process_timing)

    script = [sys.executable, HERE / "file_to_file.py", *peer_arguments]
    return time_command(), find_best_timing(lambda: run_measured(script).process_timing, runs=1)


def compute_relative_error(actual: Any, expected: Any) -> float:
    return float(np.linalg.norm(np.ravel(actual) - np.ravel(expected)) / np.linalg.norm(expected))


def write_rows(*sources: Iterable[Row]) -> None:
    """Passes rows to scoreboard.py, or prints them if the group runs alone."""
    with open(os.environ.get("SCOREBOARD_ROWS", "/dev/stdout"), "a") as file:
        for source in sources:
            for row in source:
                if THREADS == 1:
                    row.given, row.bar, row.load = f"{row.given}, one thread", "", {}
                print(row.to_json(), file=file, flush=True)
