"""Runs `aln-train`, always as a separate process."""

import ctypes
import logging
import signal
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

from aln_schemas.errors import RunError

logger = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1


class TrainerError(RunError):
    """The trainer process failed. A negative `return_code` is the number of the signal that killed it."""

    def __init__(self, return_code: int, last_line: str) -> None:
        cause = f"failed with exit code {return_code} ({last_line.strip().rstrip('.')})"
        if return_code == -signal.SIGKILL:
            cause = "was killed by SIGKILL, most likely because it ran out of memory"
        super().__init__(f"The trainer {cause}. The previous model and audiences are unchanged.")
        self.return_code = return_code


def run_trainer(*arguments: object) -> None:
    """Run `aln-train` with these arguments, and log each line of its output.

    Raises:
        RunError: If PyTorch is not installed.
        TrainerError: If the process fails.
    """
    if find_spec("torch") is None:
        raise RunError("Training needs PyTorch. Install this package with its `train` extra.")
    return_code, last_line = run_child_process([sys.executable, "-P", "-u", "-m", "aln_train", *map(str, arguments)])
    if return_code:
        raise TrainerError(return_code, last_line)


def run_child_process(command: list[str]) -> tuple[int, str]:
    """Run `command`, log the lines of its stdout and stderr, and return its return code and last line.

    The child is killed when this process dies: that releases its lake lock, so the child must stop writing.
    """
    prctl = getattr(ctypes.CDLL(None), "prctl", None)
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        preexec_fn=prctl and partial(prctl, _PR_SET_PDEATHSIG, int(signal.SIGKILL)),
    ) as process:
        try:
            line = ""
            for line in process.stdout or ():
                logger.info("%s", line.rstrip("\n"))
            return process.wait(), line.rstrip("\n")
        except BaseException:
            process.kill()
            raise
