"""Runs a command, and then prints its wall-clock seconds and peak megabytes as a last line.

A child's peak starts at its parent's, so the parent must be this small process.
"""

import os
import sys
import time

cores, *command = sys.argv[1:]
# A peer's OpenMP may have pinned our parent to one core.
os.sched_setaffinity(0, map(int, cores.split(",")))
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024e-6)
sys.exit(os.waitstatus_to_exitcode(status))
