"""A row of the scoreboard, and its form on disk: one JSON object per line, keyed by field name."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Timing:
    """One side's best time, and its peak memory."""

    seconds: float
    megabytes: float | None = None
    # Measured only for our side, and only on some rows.
    avx2_seconds: float | None = None
    thread_gain: float | None = None


@dataclass
class Row:
    """One task (`work`) on one input (`given`)."""

    work: str
    given: str
    ours: Timing
    peer_name: str = ""
    peer: Timing | None = None
    # The difference between the two results, and its limit.
    gap: float = 0.0
    tolerance: float = 0.0
    # The name of the speed-up target that this row counts towards.
    bar: str = ""
    # The minimum work of the task: "f64" or "f32" operations, or "bytes" from memory.
    load: dict[str, float] = field(default_factory=dict)

    @property
    def agrees(self) -> bool:
        return self.gap <= self.tolerance

    @property
    def ratio(self) -> float | None:
        return self.peer.seconds / self.ours.seconds if self.peer and self.agrees else None

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def read_rows(path: Path) -> list[Row]:
    rows = []
    for fields in map(json.loads, path.read_text().splitlines()):
        sides = {side: Timing(**fields[side]) for side in ("ours", "peer") if fields[side]}
        rows.append(Row(**fields | sides))
    return rows
