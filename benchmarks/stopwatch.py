"""Usage: stopwatch.py REPORT COMMAND...

Writes the command's wall ms, CPU ms and peak MB into REPORT. It is a small process of its own
because a child's peak memory counts from its parent's.
"""

import os
import sys
import time

report, *command = sys.argv[1:]
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
wall = time.perf_counter() - start

peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(report, "w") as out:
    print(wall * 1000, (usage.ru_utime + usage.ru_stime) * 1000, peak / 1e6, file=out)
sys.exit(os.waitstatus_to_exitcode(status))
