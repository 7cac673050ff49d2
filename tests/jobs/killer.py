"""Runs a job again and again on copies of one output file, with SIGKILL at a later line of its code each time."""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from tests.jobs.support import run


def die_at(line):
    passed = count()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.endswith(("batch/job.py", "batch/output.py", "batch/table_file.py")):
            return None
        if event == "line" and next(passed) == line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)


def main(url, folder, name, stride):
    run(url, folder / "in.txt", folder / f"warm-{name}")  # the children inherit the imports
    for line in count(0, stride):
        out = folder / f"killed-{line}" / name
        out.parent.mkdir()
        shutil.copy(folder / "out.jsonl", out)  # also under a table's name, as release 0.1.0 wrote it
        if not os.fork():
            die_at(line)
            run(url, folder / "in.txt", out)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
            sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]))
