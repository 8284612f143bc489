"""`stopwatch.py RESULT COMMAND...` runs the command and writes what it cost.

It is a small process of its own because a child's peak memory starts at that of its parent.
"""

import json
import os
import sys
import time
from pathlib import Path

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
cost = {
    "wall": time.perf_counter() - started,
    "cpu": usage.ru_utime + usage.ru_stime,
    "peak": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
}
Path(sys.argv[1]).write_text(json.dumps(cost))
sys.exit(os.waitstatus_to_exitcode(status))
