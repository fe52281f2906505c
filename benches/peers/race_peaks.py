"""The machine's peak arithmetic and bandwidth, against which the kernels' rates are given."""

from collections.abc import Iterator

from rows import Row
from timing import time_ours, write_rows


def measure_peaks() -> Iterator[Row]:
    for job, kind in [("multiply_add", "f64"), ("stream", "bytes")]:
        results, timing = time_ours({"job": job}, runs=20)
        yield Row(job, "", timing, load={kind: float(results["amount"])})


if __name__ == "__main__":
    write_rows(measure_peaks())
