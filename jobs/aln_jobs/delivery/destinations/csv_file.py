"""CSV files of user ids, ranks and scores."""

from aln_jobs.delivery.destinations.base import Destination
from aln_jobs.delivery.export_files import FileDestination

DESTINATION: Destination = FileDestination()
