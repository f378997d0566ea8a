"""CSV files for Google Ads Customer Match."""

from aln_jobs.delivery.contacts import ContactFormat
from aln_jobs.delivery.destinations.base import Destination
from aln_jobs.delivery.export_files import FileDestination

DESTINATION: Destination = FileDestination(
    ContactFormat(header=("Email", "Phone"), email_hash_column="email_google", phone_prefix="+"), min_member_count=100
)
