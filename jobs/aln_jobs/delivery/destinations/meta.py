"""CSV files for Meta's customer list audiences."""

from aln_jobs.delivery.contacts import ContactFormat
from aln_jobs.delivery.destinations.base import Destination
from aln_jobs.delivery.export_files import FileDestination

# `email_meta` is the column of `contacts` with the SHA-256 of the address under Meta's normalization.
DESTINATION: Destination = FileDestination(
    ContactFormat(header=("email", "phone"), email_hash_column="email_meta", phone_prefix="")
)
