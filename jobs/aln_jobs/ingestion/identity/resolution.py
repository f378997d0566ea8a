"""Resolves user ids, aliases, e-mail addresses and their hashes to user ids.

`email_meta` and `email_google` are the SHA-256 hashes of an e-mail address under each platform's normalization.
"""

from dataclasses import dataclass
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.parsing.emails import hash_email_for_google, hash_email_for_meta

_SHA256_HEX_LENGTH = 64


@dataclass(frozen=True)
class IdentityTables:
    """The rows of the tables of the same names. `contacts` holds only the configured `users` sources."""

    contacts: DataFrame
    entities: DataFrame
    users: DataFrame
    aliases: DataFrame


def select_known_user_ids(*user_rows: DataFrame, entities: DataFrame | None = None) -> DataFrame:
    """Return the `user_id` of every user who occurs in the arguments. The result may contain duplicates.

    Args:
        user_rows: DataFrames with a `user_id` column, such as rows of `events`, `users` or `aliases`.
        entities: Rows of `entities`, of which the user nodes count.
    """
    user_ids = [rows.select("user_id") for rows in user_rows]
    if entities is not None:
        user_ids.insert(0, entities.where(F.col("type") == "user").select(F.col("key").alias("user_id")))
    return reduce(DataFrame.union, user_ids)


def resolve_user_ids(rows: DataFrame, identity_tables: IdentityTables) -> DataFrame:
    """Return `rows` with a `user_id` column, once for each user that their `key` identifies.

    A user id resolves to itself, whether it is known or not. An e-mail address, or its hash, resolves to every user
    who has had that address, and to every user whose id it is.
    """
    key = F.col("key")
    if rows.where(_is_email_candidate(key)).isEmpty():  # avoids a scan of all contacts
        return rows.withColumn("user_id", key)
    user_id = F.col("user_id")
    known_user_ids = select_known_user_ids(identity_tables.users, entities=identity_tables.entities)
    contact_hashes = identity_tables.contacts.select("user_id", _explode_hashes("email_meta", "email_google"))
    user_id_hashes = known_user_ids.where(_is_email_candidate(user_id)).select(
        "user_id", _explode_email_hashes(user_id)
    )
    email_matches = (
        rows.where(_is_email_candidate(key))
        .select("*", _explode_email_hashes(key))
        .join(contact_hashes.union(user_id_hashes).distinct(), on="hash", how="inner")
    )
    id_rows = rows.where(~_is_email_candidate(key) | hash_email_for_google(key).isNull())
    return id_rows.withColumn("user_id", key).unionByName(email_matches.drop("hash"))


def resolve_aliases(rows: DataFrame, identity_tables: IdentityTables) -> DataFrame:
    """Return the `rows` whose `key` is a linked alias, with its `user_id`.

    A row with a `service` matches that service's aliases. A row with a null `service` matches the aliases of all
    services, unless its `key` is a known user id.
    """
    aliases = identity_tables.aliases.where("user_id IS NOT NULL").select(
        F.col("service").alias("alias_service"), F.col("user_key").alias("key"), "user_id"
    )
    known_user_ids = select_known_user_ids(identity_tables.users, entities=identity_tables.entities)
    unmatched_rows = rows.where("service IS NULL").join(known_user_ids.toDF("key"), on="key", how="left_anti")
    matches = unmatched_rows.unionByName(rows.where("service IS NOT NULL")).join(aliases, on="key", how="inner")
    return matches.where("service IS NULL OR service = alias_service").drop("alias_service")


def _is_email_candidate(key: Column) -> Column:
    return key.contains("@") | (F.length(key) == _SHA256_HEX_LENGTH)


def _explode_email_hashes(email: Column) -> Column:
    return _explode_hashes(hash_email_for_meta(email), hash_email_for_google(email))


def _explode_hashes(*hashes: Column | str) -> Column:
    return F.explode(F.array_distinct(F.array_compact(F.array(*hashes)))).alias("hash")
