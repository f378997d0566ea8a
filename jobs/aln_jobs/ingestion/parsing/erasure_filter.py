"""Matches erased users by salted hash, to delete their stored rows and to reject their raw rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from aln_jobs.ingestion.parsing.emails import hash_email_for_google, hash_email_for_meta
from aln_jobs.ingestion.parsing.raw_rows import Cell
from aln_jobs.ingestion.parsing.values import parse_id

# An id may itself contain any of these delimiters, so text is tokenized once per pattern.
_DELIMITER_PATTERNS = (",", ";", "\t", r"\|", '"', r"""[\s,;|"'`:=(){}\[\]]""")


@dataclass(frozen=True)
class ErasureFilter:
    """Predicates that match erased users. The default instance matches no user.

    Attributes:
        hashes: The `hash` column of the `erased` table.
        salt: The lake's salt.
        local_id_services: The services whose user ids are local to the service.
    """

    hashes: DataFrame | None = None
    salt: str = ""
    local_id_services: Sequence[str] = ()

    def compute_hash(self, kind: str, *parts: Column) -> Column:
        """Return the salted hash of an identifier. `kind` is a stored name: user, alias, address or word."""
        suffixes = (F.concat(F.lit("/"), part.cast("string")) for part in parts)
        return F.sha2(F.concat(F.lit(f"{self.salt}/{kind}"), *suffixes), 256)

    def is_erased_user(self, user_id: Column) -> Column:
        """Match a shared user id."""
        return self._contains_hash(self.compute_hash("user", user_id))

    def is_erased_key(self, service: Column, is_anonymous: Column, key: Column) -> Column:
        """Match a source's user key: an anonymous id, a service-local id or a shared user id."""
        is_alias = is_anonymous | F.coalesce(service.isin(list(self.local_id_services)), F.lit(False))
        alias_hash = self.compute_hash("alias", service, is_anonymous, key)
        return self._contains_hash(F.when(is_alias, alias_hash).otherwise(self.compute_hash("user", key)))

    def is_erased_email(self, email: Column) -> Column:
        """Match an e-mail address or its hash, under either platform's normalization."""
        meta_hash = self.compute_hash("address", hash_email_for_meta(email))
        google_hash = self.compute_hash("address", hash_email_for_google(email))
        return self._contains_hash(meta_hash) | self._contains_hash(google_hash)

    def select_erased_texts(self, rows: DataFrame, column: str) -> DataFrame:
        """Select the values of the free-text `column` that contain an erased id, alias, address or phone number."""
        tokens = F.explode(F.array_distinct(F.concat(*(F.split(column, pattern) for pattern in _DELIMITER_PATTERNS))))
        normalized_token = F.lower(parse_id(Cell(F.col("token"), StringType())))
        is_erased = self._contains_hash(self.compute_hash("word", normalized_token))
        return rows.select(column, tokens.alias("token")).where(is_erased).select(column)

    def _contains_hash(self, salted_hash: Column) -> Column:
        return F.lit(False) if self.hashes is None else F.coalesce(salted_hash, F.lit("")).isin(self.hashes)
