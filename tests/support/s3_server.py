"""An S3 server on loopback with random credentials: SeaweedFS, from conda-forge."""

import json
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aln_jobs.spark.install import install_conda_package

HOST = "127.0.0.1"
BUCKET = "aln"
_START_TIMEOUT_SECONDS = 120


def find_free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def run_server(
    command: Sequence[object], log_path: Path, port: int, environment: dict[str, str] | None = None
) -> Iterator[None]:
    """Start `command`, wait until `port` accepts connections, and kill the process after the block."""
    with log_path.open("w") as log_file:
        arguments = list(map(str, command))
        server = subprocess.Popen(arguments, stdout=log_file, stderr=log_file, env=environment, cwd=log_path.parent)
    try:
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while True:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    break
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start: {log_path.read_text()[-2000:]}")
            time.sleep(0.2)
        yield
    finally:
        server.kill()
        server.wait()


@contextmanager
def run_s3_server(directory: Path) -> Iterator[dict[str, str]]:
    """Serve an empty BUCKET from `directory`, and yield the environment variables for its clients."""
    executable = install_conda_package("seaweedfs") / "bin" / "weed"
    access_key = secrets.token_hex(8)
    secret_key = secrets.token_hex(16)
    user = {"name": "aln", "credentials": [{"accessKey": access_key, "secretKey": secret_key}], "actions": ["Admin"]}
    (directory / "s3.json").write_text(json.dumps({"identities": [user]}))
    components = ("master", "volume", "filer", "s3")
    port_names = [f"{component}.port{protocol}" for component in components for protocol in ("", ".grpc")]
    ports = dict(zip(port_names, find_free_ports(len(port_names)), strict=True))
    options = ports | {
        "ip": HOST,
        "ip.bind": HOST,
        "dir": directory,
        "s3.config": directory / "s3.json",
        "s3.port.iceberg": 0,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 40,
    }
    command = [executable, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    with run_server(command, directory / "s3.log", ports["s3.port"]):
        master = f"-master={HOST}:{ports['master.port']}.{ports['master.port.grpc']}"
        filer = f"-filer={HOST}:{ports['filer.port']}.{ports['filer.port.grpc']}"
        script = f"s3.bucket.create -name {BUCKET}"
        subprocess.run([executable, "shell", master, filer], input=script, text=True, check=True, capture_output=True)
        yield {
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": secret_key,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://{HOST}:{ports['s3.port']}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
