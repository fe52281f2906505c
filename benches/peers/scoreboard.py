"""Runs the comparisons with peers, a group at a time, and writes the table in docs/performance.md.

`make scoreboard` installs the peers and runs this. Each group's rows stay on disk, so a group that
is not run, or that fails, keeps those of its last good run. The speed-up targets are printed last.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import rows
import table

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
PAGE_PATH = ROOT / "docs/performance.md"
ROWS_DIRECTORY = ROOT / "benches/scoreboard"
MARKERS = "<!-- scoreboard -->\n", "\n<!-- end of scoreboard -->"


@dataclass(frozen=True)
class Group:
    """The script race_NAME.py, and how it is run."""

    # The virtual environment in .cache that holds its peers.
    peers: str
    # Whether it takes torch and NumPy from the directory of libtorch.
    needs_torch: bool = False
    # Whether it has rows for both sides on one core.
    has_one_core_rows: bool = False
    # Whether its peer is faster with OpenMP's threads bound to cores.
    binds_threads: bool = False


GROUPS = {
    "peaks": Group("dynamics"),
    "stencils": Group("peers", has_one_core_rows=True, binds_threads=True),
    "search": Group("metrics", needs_torch=True, has_one_core_rows=True),
    "metrics": Group("metrics", needs_torch=True, has_one_core_rows=True),
    "torch": Group("dynamics", needs_torch=True),
    "dmd": Group("dynamics"),
    "sph": Group("pysph"),
    "files": Group("dynamics"),
}


def run_script(name: str, cores: list[int], output: Path, options: argparse.Namespace) -> bool:
    group = GROUPS[name]
    # Settings that tune our OpenBLAS would slow the peer's.
    environment = {key: value for key, value in os.environ.items() if "OPENBLAS_" not in key}
    environment |= {
        "SCOREBOARD_BINARIES": str(options.binaries),
        "SCOREBOARD_DATA": str(options.data),
        "SCOREBOARD_CORES": ",".join(map(str, cores)),
        "SCOREBOARD_ROWS": str(output),
        "OMP_NUM_THREADS": str(len(cores)),
        "CFLAGS": "-O3 -march=native",
    }
    if group.needs_torch:
        environment["PYTHONPATH"] = str(options.torch)
    if group.binds_threads:
        environment |= {"OMP_PROC_BIND": "spread", "OMP_PLACES": "threads"}
    command = [ROOT / ".cache" / group.peers / "bin/python", HERE / f"race_{name}.py"]
    process = subprocess.run(
        command, env=environment, preexec_fn=lambda: os.sched_setaffinity(0, cores)
    )
    return process.returncode == 0


def run_group(name: str, cores: list[int], options: argparse.Namespace) -> bool:
    """Whether the group ran to its end, with results that agree."""
    partial, start = ROWS_DIRECTORY / f"{name}.partial", time.perf_counter()
    partial.write_text("")
    passes = [cores] + [cores[:1]] * (GROUPS[name].has_one_core_rows and len(cores) > 1)
    has_finished = all(
        run_script(name, selected_cores, partial, options) for selected_cores in passes
    )
    new_rows = rows.read_rows(partial)
    print(f"{name}: {len(new_rows)} rows in {time.perf_counter() - start:.0f} s", flush=True)
    if has_finished:
        partial.replace(ROWS_DIRECTORY / f"{name}.jsonl")
    partial.unlink(missing_ok=True)
    return has_finished and all(row.agrees for row in new_rows)


def read_groups() -> dict[str, list[rows.Row]]:
    paths = {name: ROWS_DIRECTORY / f"{name}.jsonl" for name in GROUPS}
    return {name: rows.read_rows(path) for name, path in paths.items() if path.exists()}


def write_page(threads: int) -> None:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    text = table.render_scoreboard(
        read_groups(), models[0] if models else "unnamed processor", threads
    )
    before, _, rest = PAGE_PATH.read_text().partition(MARKERS[0])
    _, end_marker, after = rest.partition(MARKERS[1])
    if not end_marker:
        sys.exit(
            f"{PAGE_PATH} lacks the lines {' and '.join(map(str.strip, MARKERS))}; put them back"
        )
    partial = PAGE_PATH.with_suffix(".partial")
    partial.write_text(before + text.join(MARKERS) + after)
    partial.replace(PAGE_PATH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"some of: {' '.join(GROUPS)} [default: all]")
    parser.add_argument("--binaries", type=Path, default=ROOT / "target/release")
    parser.add_argument("--data", type=Path, required=True, help="real files, used if present")
    parser.add_argument("--torch", type=Path, required=True, help="the directory that holds torch")
    options = parser.parse_args()
    names = " ".join(options.groups).replace(",", " ").lower().split() or list(GROUPS)
    if unknown := [name for name in names if name not in GROUPS]:
        parser.error(f"there is no group {unknown[0]}; choose from {', '.join(GROUPS)}")
    ROWS_DIRECTORY.mkdir(exist_ok=True)
    cores, failed = sorted(os.sched_getaffinity(0)), []
    for name in names:
        failed += [] if run_group(name, cores, options) else [name]
        write_page(len(cores))
    print(table.render_targets(read_groups(), len(cores)))
    if failed:
        sys.exit(f"these groups failed, or have results that differ: {', '.join(failed)}")


if __name__ == "__main__":
    main()
