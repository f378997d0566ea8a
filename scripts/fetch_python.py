"""Install a Python interpreter from conda-forge, which also supplies Java, and print the path of its executable.

Usage: python fetch_python.py VERSION DIRECTORY
"""

import asyncio
import sys
from pathlib import Path

import rattler


async def install_python(version: str, directory: Path) -> Path:
    specs = [f"python={version}", "python-gil"]  # Spark's and Airflow's dependencies have no free-threaded wheels
    packages = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(packages, directory, show_progress=False)
    return directory / "bin" / "python"


if __name__ == "__main__":
    print(f"Fetching Python {sys.argv[1]} from conda-forge", file=sys.stderr)
    print(asyncio.run(install_python(sys.argv[1], Path(sys.argv[2]).resolve())))
