"""Parses item and user sources into attribute rows and contact rows.

`email_meta` and `email_google` are the SHA-256 hashes of an e-mail address under each platform's normalization.
"""

from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType

from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.ingestion.parsing.batch import ACCEPTED, ERASED, MALFORMED, SourceBatch
from aln_jobs.ingestion.parsing.emails import hash_email_for_google, hash_email_for_meta
from aln_jobs.ingestion.parsing.raw_rows import RawRows
from aln_jobs.ingestion.parsing.reader import SourceReader
from aln_jobs.ingestion.parsing.values import parse_attribute_value, parse_attribute_values, parse_id
from aln_schemas.config.sources import ItemSource, UserSource
from aln_schemas.errors import SettingsError
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables.attributes import GENRE_SEPARATOR

type AttributeSource = ItemSource | UserSource


def compute_attribute_mapping_hashes(source: AttributeSource) -> dict[str | None, str]:
    """Hash the options that determine each attribute's values, for the `mapping` column of `items` and `users`.

    The key None is for the row that records that an id exists, and holds an item's title.
    """
    id_options = (source.service, source.item) if isinstance(source, ItemSource) else (source.user,)
    levels = list(_get_genre_columns(source).items())
    return {
        None: compute_fingerprint(id_options, _get_title_column(source)),
        **{name: compute_fingerprint(id_options, name, column) for name, column in source.attributes.items()},
        **{name: compute_fingerprint(id_options, levels[: depth + 1]) for depth, (name, _) in enumerate(levels)},
    }


def compute_contact_mapping_hash(source: UserSource) -> str:
    """Hash the options that determine the contact details, for `contacts.mapping`."""
    return compute_fingerprint(source.user, source.email, source.phone, source.phone_region)


def parse_attributes(reader: SourceReader, load_plan: SourceLoadPlan[AttributeSource]) -> SourceBatch:
    """Parse an item or user source.

    The rows have `id` and `attributes`, an array of (name, mapping, parent, value). Those of a user source also have
    `email` and `phone`.
    """
    outcome = F.when(F.col("is_malformed"), MALFORMED).when(F.col("id").isNull(), "no id").otherwise(ACCEPTED)
    rows = reader.parse_source(load_plan, partial(_build_columns, load_plan.source), may_be_invalid=outcome != ACCEPTED)
    if isinstance(load_plan.source, UserSource):
        erasure_filter = reader.erasure_filter
        outcome = F.when(erasure_filter.is_erased_user(F.col("id")), ERASED).otherwise(outcome)
        rows = rows.withColumn("email", F.when(~erasure_filter.is_erased_email(F.col("email")), F.col("email")))
    return SourceBatch.from_rows(load_plan, rows.withColumn("outcome", outcome))


def select_attribute_rows(batch: SourceBatch) -> DataFrame:
    """Select one row per id and attribute value, in the columns of `items` or `users` without the validity dates."""
    source = batch.load_plan.source
    attributes = batch.select_latest_rows("id").select("source", "id", F.inline("attributes"))
    attributes = attributes.where(F.col("name").isNull() | F.col("value").isNotNull()).distinct()
    if isinstance(source, ItemSource):
        return attributes.withColumnRenamed("id", "item_id").withColumn("service", F.lit(source.service))
    return attributes.withColumnRenamed("id", "user_id").drop("parent")


def select_contact_rows(batch: SourceBatch) -> DataFrame:
    """Select the columns of `contacts` without the validity dates. A row of nulls ends the user's previous details."""
    source = batch.load_plan.source
    has_contact_columns = any(_get_contact_columns(source).values())
    rows = batch.select_latest_rows("id").where(F.lit(has_contact_columns))
    contacts = rows.select("source", F.col("id").alias("user_id"), "email", "phone").distinct()
    return contacts.withColumns(
        {
            "phone_region": F.lit(source.phone_region).cast("string"),
            "mapping": F.lit(compute_contact_mapping_hash(source)),
            "email_meta": hash_email_for_meta(F.col("email")),
            "email_google": hash_email_for_google(F.col("email")),
        }
    )


def _get_title_column(source: AttributeSource) -> str | None:
    return source.title if isinstance(source, ItemSource) else None


def _get_contact_columns(source: AttributeSource) -> dict[str, str | None]:
    return {"email": source.email, "phone": source.phone} if isinstance(source, UserSource) else {}


def _get_id_column(source: AttributeSource) -> str:
    return source.item if isinstance(source, ItemSource) else source.user


def _get_genre_columns(source: AttributeSource) -> dict[str, str]:
    return source.genres if isinstance(source, ItemSource) else {}


def _build_columns(source: AttributeSource, rows: RawRows) -> dict[str, Column]:
    mapping_hashes = compute_attribute_mapping_hashes(source)
    null_string = F.lit(None).cast("string")

    def build_structs(name: str | None, values: Column, parent: Column = null_string) -> Column:
        fields = (
            F.lit(name).cast("string").alias("name"),
            F.lit(mapping_hashes[name]).alias("mapping"),
            parent.alias("parent"),
        )
        return F.transform(
            F.coalesce(values, F.array(null_string)), lambda value: F.struct(*fields, value.alias("value"))
        )

    arrays = [build_structs(None, F.array(parse_id(rows.get_cell(_get_title_column(source)))))]
    for name, column in source.attributes.items():
        arrays.append(build_structs(name, parse_attribute_values(rows.cells[column])))
    ancestor_genres: list[Column] = []
    for name, column in _get_genre_columns(source).items():
        if isinstance(rows.cells[column].data_type, ArrayType):
            raise SettingsError(f"aln.yaml: the genre level `{name}` is an array. Map it under `attributes` instead.")
        genre = parse_attribute_value(rows.cells[column])
        arrays.append(build_structs(name, F.array(genre), F.concat_ws(GENRE_SEPARATOR, *ancestor_genres)))
        ancestor_genres.append(F.nullif(genre, F.lit("")))
    contacts = {name: parse_id(rows.get_cell(column)) for name, column in _get_contact_columns(source).items()}
    return {"id": parse_id(rows.cells[_get_id_column(source)]), "attributes": F.concat(*arrays), **contacts}
