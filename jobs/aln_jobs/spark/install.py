"""Finds or installs Java and Delta's jars, which pip cannot install."""

import asyncio
import logging
import os
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from platformdirs import user_cache_path

from aln_jobs.spark.dependencies import EXCLUDED_PACKAGES, list_spark_packages
from aln_schemas.errors import RunError

logger = logging.getLogger(__name__)

SUPPORTED_JAVA_VERSIONS = ("17", "21", "25")
_SYSTEM_JAVA_DIRECTORY = Path("/usr/lib/jvm")


def find_java_home() -> Path | None:
    """Return the first supported Java in JAVA_HOME, PATH, /usr/lib/jvm and the cache of `aln setup`."""
    executable = shutil.which("java")
    candidates = [
        os.environ.get("JAVA_HOME"),
        executable and Path(executable).resolve().parents[1],
        *sorted(_SYSTEM_JAVA_DIRECTORY.glob("*"), reverse=True),
        _get_cached_java_home(),
    ]
    for java_home in map(Path, filter(None, candidates)):
        if (java_home / "release").is_file() and (java_home / "bin" / "java").is_file():
            version = re.search(r'JAVA_VERSION="(\d+)', (java_home / "release").read_text())
            if version and version[1] in SUPPORTED_JAVA_VERSIONS:
                return java_home
    return None


def install_java() -> Path:
    """Install Java 25 into the cache, and return its home directory."""
    try:
        install_conda_package("java", "openjdk=25")
    except Exception as error:  # rattler's errors share no base class
        raise RunError(f"Java could not be downloaded ({error}). Install Java 25 and set JAVA_HOME.") from None
    _import_system_certificates(_get_cached_java_home())
    return _get_cached_java_home()


def install_conda_package(name: str, spec: str | None = None) -> Path:
    """Install `spec` (default: `name`) from conda-forge unless it is cached, and return its prefix directory."""
    import rattler

    prefix = _get_cache_directory() / name

    async def install_packages() -> None:
        virtual_packages = rattler.VirtualPackage.detect()
        packages = await rattler.solve(["conda-forge"], [spec or name], virtual_packages=virtual_packages)
        await rattler.install(packages, prefix, show_progress=False)

    if not (marker := prefix / ".fetched").exists():
        logger.info("Fetching %s from conda-forge", spec or name)
        with ThreadPoolExecutor() as pool:  # a notebook's main thread already runs an event loop
            pool.submit(asyncio.run, install_packages()).result()
        marker.touch()
    return prefix


def build_spark_environment() -> dict[str, str]:
    """Return the environment variables that select Spark's Java and Python."""
    java_home = find_java_home()
    if java_home is None:
        raise RunError("Spark needs Java 17, 21 or 25, and none was found. Run `aln setup` to fetch Java 25.")
    return {"JAVA_HOME": str(java_home), "PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}


def fetch_spark_jars(*, with_s3: bool = False) -> list[Path]:
    """Return the paths of the jars. Spark's resolver downloads missing ones, so its mirror settings apply."""
    ivy_directory = _get_cache_directory() / "ivy"
    packages = list_spark_packages(with_s3=with_s3)
    jars = [ivy_directory / "jars" / "{}_{}-{}.jar".format(*package.split(":")) for package in packages]
    if all(jar.is_file() for jar in jars):
        return jars
    from pyspark.find_spark_home import _find_spark_home

    logger.info("Fetching the jars for Delta%s", " and S3, about 650 MB" if with_s3 else "")
    ivy_directory.mkdir(parents=True, exist_ok=True)
    log_path = _get_cache_directory() / "fetch.log"
    command = [f"{_find_spark_home()}/bin/spark-submit", "--conf", f"spark.jars.ivy={ivy_directory}"]
    command += ["--packages", ",".join(packages), "--exclude-packages", ",".join(EXCLUDED_PACKAGES)]
    environment = os.environ | build_spark_environment()
    with tempfile.NamedTemporaryFile(suffix=".py") as empty_job, log_path.open("w") as log_file:
        subprocess.run([*command, empty_job.name], env=environment, stdout=log_file, stderr=log_file, check=False)
    if not all(jar.is_file() for jar in jars):
        raise RunError(
            f"Spark's jars could not be downloaded; see {log_path}. For a mirror, set DEFAULT_ARTIFACT_REPOSITORY."
        )
    return jars


def _get_cache_directory() -> Path:
    return Path(os.environ.get("ALN_CACHE") or user_cache_path("audiencelinknet"))


def _get_cached_java_home() -> Path:
    return _get_cache_directory() / "java" / "lib" / "jvm"


def _import_system_certificates(java_home: Path) -> None:
    """The trust store of a downloaded Java lacks the certificates of a company's proxy or mirror."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

    if bundle_path := ssl.get_default_verify_paths().cafile:
        with warnings.catch_warnings(action="ignore"):  # some old root certificates have invalid serial numbers
            roots = x509.load_pem_x509_certificates(Path(bundle_path).read_bytes())
        certificates = [pkcs12.PKCS12Certificate(root, b"root-%d" % index) for index, root in enumerate(roots)]
        trust_store = pkcs12.serialize_java_truststore(certificates, NoEncryption())
        (java_home / "lib/security/jssecacerts").write_bytes(trust_store)
