"""Contact details, consent and erased identifiers."""

from dataclasses import replace

from aln_schemas.tables.attributes import VALIDITY_COLUMNS
from aln_schemas.tables.table import SOURCE, USER_ID, Column, Table, create_contact_column

CONTACTS = Table(
    "contacts",
    "One row per user, contact details and validity period. Nothing here enters the graph or a report.",
    (
        SOURCE,
        USER_ID,
        create_contact_column("email", "The raw email address, or its hash."),
        create_contact_column("phone", "The raw phone number, or its hash."),
        Column("phone_region", "string", "The region of a phone number without a country code.", is_required=False),
        create_contact_column("email_meta", "The SHA-256 of the trimmed, lowercase address; null if it is invalid."),
        create_contact_column("email_google", "The same hash, without the dots and `+suffix` that Gmail ignores."),
        *VALIDITY_COLUMNS,
    ),
)

CONSENTS = Table(
    "consents",
    "One row per source and user id or email address that it has ever listed as an opt-out or opt-in.",
    (
        Column("section", "string", "The source's section in aln.yaml.", allowed_values=("opt_outs", "opt_ins")),
        SOURCE,
        replace(
            create_contact_column("key", "The raw user id or email address."),
            is_required=True,
            erasure_match="user_id_or_email",
        ),
        Column("given", "timestamp", "The latest timestamp of the key in the source.", is_required=False),
        Column("time", "timestamp", "The effective time: `given`, or the load time of a new row without a timestamp."),
        Column("undated", "long", "The key's rows without a timestamp in the latest load.", value_range=(0, None)),
    ),
)

OPT_OUTS = Table(
    "opt_outs",
    "One row per user who must not be contacted, and source of the opt-out.",
    (USER_ID, SOURCE, Column("since", "timestamp", "The time of the latest opt-out. Only a later opt-in revokes it.")),
)

ERASED = Table(
    "erased",
    "One row per salted hash of an erased user's id, alias or contact detail. Ingestion drops rows that match.",
    (
        replace(create_contact_column("hash", "The salted SHA-256."), is_required=True),
        Column("day", "date", "The date of the erasure."),
    ),
)
