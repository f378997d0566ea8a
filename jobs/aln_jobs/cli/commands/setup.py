"""`aln setup`."""

import logging
from typing import Annotated

import typer

from aln_jobs.api import Client

logger = logging.getLogger(__name__)


def install_dependencies(
    with_s3: Annotated[bool, typer.Option("--s3", help="Also download the jars for a lake on S3.")] = False,
) -> None:
    """Download Delta's jars, and Java 25 if no installed version runs Spark."""
    dependencies = Client.install_dependencies(with_s3=with_s3)
    logger.info("Java:  %s", dependencies.java_home)
    logger.info("Jars:  %s", dependencies.jar_directory)
