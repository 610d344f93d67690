"""Calls `main` for each line of standard input, so that many commands share one start of Python.

A line is JSON: the command's words, where its two streams go, and the size of the largest file that it may write.
The answer, a line of the real standard output, is the exit status.
"""

import json
import os
import resource
import signal
import sys

from otel_eval.cli import main


def descriptor_of(place):
    if place != "closed pipe":
        return os.open(place, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    reader, writer = os.pipe()
    os.close(reader)
    return writer


if __name__ == "__main__":
    answers = os.dup(1)
    for number in (signal.SIGINT, signal.SIGHUP):  # a job in the background inherits that they are ignored
        signal.signal(number, signal.SIG_DFL)
    no_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    for line in sys.stdin:
        sys.argv[1:], places, largest = json.loads(line)
        for number, place in enumerate(places, 1):
            os.dup2(descriptor_of(place), number)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest or no_limit[0], no_limit[1]))
        try:
            main()
        except SystemExit as end:
            sys.stdout.flush()  # as Python does at exit
            sys.stderr.flush()
            os.write(answers, b"%d\n" % end.code)
