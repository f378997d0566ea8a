"""Exclusive locks on a lake: a file lock on a local disk, and a lease on S3."""

import json
import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from uuid import uuid4

from filelock import FileLock, Timeout
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from aln_jobs.storage.objects import ObjectStore

logger = logging.getLogger(__name__)

LEASE_SECONDS = 60.0
_RENEWALS_PER_LEASE = 6
_POLLS_PER_LEASE = 30


def acquire_lock(objects: ObjectStore, name: str, purpose: str) -> AbstractContextManager[None]:
    """Block until the lock `name` is free, and hold it. Waiting processes log the `purpose` of its owner."""
    lock_name = f"locks/{name}.lock"
    owner = f"{purpose} (process {os.getpid()} on {socket.gethostname()})"
    if objects.is_local:
        return _hold_file_lock(objects.local_root / lock_name, owner)
    return _hold_lease(objects, lock_name, owner)


@contextmanager
def _hold_file_lock(path: Path, owner: str) -> Iterator[None]:
    """The operating system releases the lock of a process that dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    owner_path = path.with_suffix(".holder")
    owner_path.touch()
    try:
        lock.acquire(timeout=0)
    except Timeout:
        logger.info("Waiting for %s", owner_path.read_text() or "another run")
        lock.acquire()
    try:
        owner_path.write_text(owner)
        yield
    finally:
        lock.release()


@contextmanager
def _hold_lease(objects: ObjectStore, name: str, owner: str) -> Iterator[None]:
    """Conditional writes renew the lease. It expires after LEASE_SECONDS without a renewal."""
    released = Event()
    with objects.translate_errors():
        etag = _wait_for_lease(objects, name, owner)

    def renew_lease() -> None:
        nonlocal etag
        while not released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            try:
                etag = _write_lease(objects, name, owner, etag)
            except (PreconditionError, FileNotFoundError):
                logger.error("The lease on %s expired and another run acquired it, so this process exits.", name)
                os._exit(1)  # the only way to stop Spark's writes from this thread
            except BaseError:
                continue

    renewal_thread = Thread(target=renew_lease, daemon=True)
    renewal_thread.start()
    try:
        yield
    finally:
        released.set()
        renewal_thread.join()
        with suppress(BaseError):  # the lease then expires
            _write_lease(objects, name, None, etag)


def _wait_for_lease(objects: ObjectStore, name: str, owner: str) -> str | None:
    last_etag = None
    last_renewal_time = 0.0
    while True:
        etag = current_owner = None
        with suppress(FileNotFoundError):
            response = objects.client.get(name)
            etag = response.meta["e_tag"]
            current_owner = json.loads(bytes(response.bytes())).get("holder")
        if current_owner and etag != last_etag:
            if last_etag is None:
                logger.info("Waiting for %s", current_owner)
            last_etag = etag
            last_renewal_time = time.monotonic()
        if not current_owner or time.monotonic() - last_renewal_time > LEASE_SECONDS:
            with suppress(AlreadyExistsError, PreconditionError):
                return _write_lease(objects, name, owner, etag)
        time.sleep(LEASE_SECONDS / _POLLS_PER_LEASE)


def _write_lease(objects: ObjectStore, name: str, owner: str | None, expected_etag: str | None) -> str | None:
    content = json.dumps({"holder": owner, "id": uuid4().hex}).encode()  # the id changes the ETag
    return objects.client.put(name, content, mode={"e_tag": expected_etag} if expected_etag else "create")["e_tag"]
