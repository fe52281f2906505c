"""The scoreboard as Markdown: every row for the docs, and the speed-up targets for the terminal."""

import math
from collections.abc import Callable, Iterator
from statistics import geometric_mean

from rows import Row, Timing

MIN_SPEED_UP = 2.0
# The thread gain is checked only with two threads, on work that takes at least this long.
MIN_THREAD_GAIN = 1.7
MIN_THREAD_GAIN_SECONDS = 0.1
# Each target's name and title, how its rows are combined, and its minimum speed-up.
TARGETS: list[tuple[str, str, Callable[[list[float]], float], int]] = [
    ("stencils", "Stencils, geometric mean of the four grids", geometric_mean, 25),
    ("stencils", "Stencils, the worst of the four", min, 15),
    ("search", "20 nearest of 200,000 uniform points, the worse of 2D and 3D", min, 5),
    ("layer", "A GMLS layer, geometric mean", geometric_mean, 4),
    ("W2", "W2 of 5,000 uniform points in 2D, geometric mean", geometric_mean, 20),
]


def format_line(*cells: object) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def format_header(*titles: str) -> Iterator[str]:
    yield from (format_line(*titles), "|---" * len(titles) + "|")


def format_ratio(ratio: float) -> str:
    """Rounded down, so that a missed target never appears met."""
    return f"{ratio:.0f}×" if ratio >= 100 else f"{math.floor(10 * ratio) / 10:.1f}×"


def format_duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 0.9995 else ("ms", 1e-3)
    return f"{seconds / size:.3g} {unit}"


def format_memory(side: Timing | None) -> str:
    return "" if side is None or side.megabytes is None else f"{side.megabytes:,.0f}"


def format_verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def format_targets(rows: list[Row], threads: int) -> Iterator[str]:
    yield from format_header("Target", "Required", "Measured", "")
    for name, title, combine, minimum in TARGETS:
        if ratios := [row.ratio for row in rows if row.bar == name]:
            known = [ratio for ratio in ratios if ratio is not None]
            value = combine(known) if known == ratios else 0.0
            yield format_line(
                title, f"{minimum}×", format_ratio(value), format_verdict(value >= minimum)
            )
    peer_ratios = [row.ratio or 0 for row in rows if row.peer]
    counts = [("Every row against its best peer", MIN_SPEED_UP, peer_ratios)]
    if threads == 2:
        gains = [
            row.ours.thread_gain for row in rows if row.ours.seconds >= MIN_THREAD_GAIN_SECONDS
        ]
        title = f"Two threads against one, on work of {MIN_THREAD_GAIN_SECONDS} s or more"
        counts.append((title, MIN_THREAD_GAIN, [value for value in gains if value]))
    for title, bound, values in counts:
        reached = sum(value >= bound for value in values)
        measured = f"{reached} of {len(values)} rows"
        yield format_line(title, f"{bound:g}×", measured, format_verdict(reached == len(values)))


def format_cells(row: Row, peaks: dict[str, float]) -> list[str]:
    ours, peer = row.ours, row.peer
    speed_up, avx2 = "" if row.agrees else f"**differs by {row.gap:.0e}**", ""
    if peer and row.ratio:
        speed_up = (
            format_ratio(row.ratio)
            if row.ratio >= MIN_SPEED_UP
            else f"**{format_ratio(row.ratio)}**"
        )
        avx2 = format_ratio(peer.seconds / ours.avx2_seconds) if ours.avx2_seconds else ""
    peak_fractions = [
        f"{amount / ours.seconds / peaks[kind]:.0%} {'bandwidth' if kind == 'bytes' else kind}"
        for kind, amount in row.load.items()
        if kind in peaks
    ]
    return [
        row.work,
        row.given,
        format_duration(ours.seconds),
        f"{row.peer_name}, {format_duration(peer.seconds)}" if peer else "None fits",
        speed_up,
        avx2,
        f"{thread_gain:.2f}" if (thread_gain := row.ours.thread_gain) else "",
        " / ".join(filter(None, [format_memory(ours), format_memory(peer)])),
        ", ".join(peak_fractions),
    ]


def list_comparisons(groups: dict[str, list[Row]]) -> list[Row]:
    return [row for name, group in groups.items() if name != "peaks" for row in group]


def render_targets(groups: dict[str, list[Row]], threads: int) -> str:
    return "\n".join(format_targets(list_comparisons(groups), threads))


def render_scoreboard(groups: dict[str, list[Row]], processor: str, threads: int) -> str:
    """The rows of the group `peaks` describe the machine."""
    peaks = {
        kind: amount / row.ours.seconds
        for row in groups.get("peaks", [])
        for kind, amount in row.load.items()
    }
    machine = f"The machine: {processor}, {threads} cores"
    if peaks:
        peaks["f32"] = 2 * peaks["f64"]
        machine += f". Its peaks are {peaks['f64'] / 1e9:.0f} GFLOP/s in `f64` and"
        machine += f" {peaks['bytes'] / 1e9:.0f} GB/s"
        gains = [f"{gain:.2f}" for row in groups["peaks"] if (gain := row.ours.thread_gain)]
        if len(gains) == len(groups["peaks"]):
            machine += f",\nwhich are {' and '.join(gains)} times those of one core"
    titles = ["Work", "Input", "Ours", "Best peer", "Speed-up", "With AVX2", "Thread gain"]
    table = [*format_header(*titles, "MB, ours / peer's", "Fraction of peak")]
    table += [format_line(*format_cells(row, peaks)) for row in list_comparisons(groups)]
    return "\n".join([f"{machine}.", "", *table])
