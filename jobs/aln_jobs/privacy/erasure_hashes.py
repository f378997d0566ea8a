"""Computes the salted hashes by which erased users are deleted from the lake and excluded from later loads."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.identity.links import ALIAS_COLUMNS
from aln_jobs.ingestion.parsing.emails import hash_email_for_google, hash_email_for_meta
from aln_jobs.ingestion.parsing.erasure_filter import ErasureFilter
from aln_jobs.privacy.erasure_request import ErasureRequest, IdentifierMatch
from aln_jobs.privacy.identifier_matching import MATCH_SCHEMA, IdentifierTables
from aln_jobs.spark.dataframes import checkpoint_dataframe, create_dataframe


def compute_erasure_hashes(
    identifier_rows: DataFrame,
    matches: Sequence[IdentifierMatch],
    request: ErasureRequest,
    tables: IdentifierTables,
    local_id_services: Sequence[str],
    salt: str,
) -> DataFrame:
    """Return a `hash` for each id, alias and contact detail of the matched users. There may be duplicates.

    A `key` without a match is hashed as every kind of identifier that `request` allows.
    """
    match_rows = create_dataframe(identifier_rows.sparkSession, [asdict(match) for match in matches], MATCH_SCHEMA)
    unmatched_keys = checkpoint_dataframe(identifier_rows.join(match_rows, on="key", how="left_anti"))
    user_ids = match_rows.select("user_id").dropna()
    if request.service is None:
        user_ids = user_ids.union(unmatched_keys)

    aliases = _select_linked_aliases(user_ids, tables, local_id_services)
    aliases = aliases.union(match_rows.where("service IS NOT NULL").select("service", F.lit(False), "key"))
    for service in request.select_services(local_id_services):
        aliases = aliases.union(unmatched_keys.select(F.lit(service), F.lit(False), "key"))

    user_id = F.col("user_id")
    email = F.col("email")
    erased_contacts = tables.all_contacts.where(user_id.isin(user_ids))
    # An e-mail address that another user also has is retained for that user.
    other_contacts = tables.all_contacts.where(~user_id.isin(user_ids) & F.col("email_google").isNotNull())
    email_keys = unmatched_keys.union(match_rows.where("service IS NULL AND NOT is_erased").select("key"))
    emails = erased_contacts.select("email").union(email_keys)
    emails = emails.where(~hash_email_for_google(email).isin(other_contacts.select("email_google")))

    # These are matched in free text, such as quarantined rows. A union keeps the first frame's column name.
    words = user_ids.union(aliases.select("user_key")).union(emails).union(erased_contacts.select("phone"))
    compute_hash = ErasureFilter(salt=salt).compute_hash
    hashes = [
        user_ids.select(compute_hash("user", user_id)),
        aliases.select(compute_hash("alias", *map(F.col, ALIAS_COLUMNS))),
        emails.select(compute_hash("address", hash_email_for_meta(email))),
        emails.select(compute_hash("address", hash_email_for_google(email))),
        words.select(compute_hash("word", F.lower(user_id))),
    ]
    return reduce(DataFrame.union, hashes).toDF("hash").where("hash IS NOT NULL")


def _select_linked_aliases(
    user_ids: DataFrame, tables: IdentifierTables, local_id_services: Sequence[str]
) -> DataFrame:
    """Return the `ALIAS_COLUMNS` of the users' service-local ids and anonymous ids, contested ones included."""
    is_claimed_by_user = F.col("claimed_by").isin(user_ids)
    local_id_links = tables.links.where("NOT is_anonymous").where(is_claimed_by_user)
    # In a service with local ids, an anonymous id is claimed by a local id.
    uses_global_ids = ~F.col("service").isin(list(local_id_services))
    is_claimed_by_local_id = F.struct("service", "claimed_by").isin(local_id_links.select("service", "user_key"))
    anonymous_links = tables.links.where("is_anonymous").where(
        (uses_global_ids & is_claimed_by_user) | is_claimed_by_local_id
    )
    resolved_aliases = tables.identity.aliases.where(F.col("user_id").isin(user_ids))
    return local_id_links.union(anonymous_links).select(*ALIAS_COLUMNS).union(resolved_aliases.select(*ALIAS_COLUMNS))
