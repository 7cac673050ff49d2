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
        if not frame.f_code.co_filename.endswith(("batch/job.py", "batch/output.py")):
            return None
        if event == "line" and next(passed) == line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)


def main(url, folder, stride):
    run(url, folder / "in.txt", folder / "warm.jsonl")  # the children inherit the imports
    for line in count(0, stride):
        out = folder / f"killed-{line}" / "out.jsonl"
        out.parent.mkdir()
        shutil.copy(folder / "out.jsonl", out)
        if not os.fork():
            die_at(line)
            run(url, folder / "in.txt", out)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
            sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
