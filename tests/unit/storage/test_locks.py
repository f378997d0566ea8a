import logging
import subprocess
import sys
import threading

from aln_jobs.storage.locks import acquire_lock
from aln_jobs.storage.objects import ObjectStore

HOLD_LOCK = """
import pathlib, sys
from aln_jobs.storage.locks import acquire_lock
from aln_jobs.storage.objects import ObjectStore
with acquire_lock(ObjectStore(pathlib.Path(sys.argv[1])), "x", "first"):
    print(flush=True)
    input()
"""


def test_second_writer_waits_until_owner_is_killed(tmp_path, caplog):
    caplog.set_level(logging.INFO, "aln_jobs")
    command = [sys.executable, "-c", HOLD_LOCK, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        threading.Timer(0.5, owner.kill).start()
        with acquire_lock(ObjectStore(tmp_path), "x", "second"):
            assert owner.wait(5) == -9
    assert f"first (process {owner.pid}" in caplog.text
