"""Run a command, then write its wall time and peak memory: `launch.py REPORT COMMAND...`.

A child's peak memory starts from its parent's, so the parent has to be as small as this one.
"""

import os
import sys
import time


def main(report, *command):
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(report, "w") as file:
        print(seconds, peak_bytes, file=file)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
