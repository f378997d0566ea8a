import hashlib

import pytest

from aln_jobs.ingestion.identity.resolution import (
    IdentityTables,
    resolve_aliases,
    resolve_user_ids,
    select_known_user_ids,
)
from aln_jobs.spark.dataframes import create_dataframe

ANN_EMAIL_HASH = hashlib.sha256(b"ann@example.com").hexdigest()


def create_string_rows(spark, columns, *rows):
    schema = ", ".join(f"{column} string" for column in columns)
    return create_dataframe(spark, [dict(zip(columns, row, strict=True)) for row in rows], schema)


@pytest.fixture
def identity_tables(spark):
    return IdentityTables(
        contacts=create_string_rows(
            spark, ["user_id", "email_meta", "email_google"], ("ann", ANN_EMAIL_HASH, ANN_EMAIL_HASH)
        ),
        entities=create_string_rows(spark, ["type", "key"], ("user", "bob@example.com"), ("item", "tea")),
        users=create_string_rows(spark, ["user_id"], ("ann",), ("cat",)),
        aliases=create_string_rows(
            spark,
            ["service", "user_key", "user_id"],
            ("travel", "t1", "ann"),
            ("travel", "cat", "dan"),
            ("travel", "ambiguous", None),
        ),
    )


def test_known_users_include_user_entities(identity_tables):
    known_users = select_known_user_ids(identity_tables.users, entities=identity_tables.entities)

    assert {row.user_id for row in known_users.collect()} == {"ann", "cat", "bob@example.com"}


def test_emails_and_hashes_resolve_to_user_ids(identity_tables, spark):
    expected = {"Ann@Example.com": "ann", ANN_EMAIL_HASH: "ann", "BOB@example.com": "bob@example.com", "new": "new"}
    keys = create_string_rows(spark, ["key"], *((key,) for key in [*expected, "unknown@example.com"]))

    assert {row.key: row.user_id for row in resolve_user_ids(keys, identity_tables).collect()} == expected


def test_known_user_id_is_an_alias_only_within_a_service(identity_tables, spark):
    requests = [(None, "t1"), (None, "cat"), ("travel", "cat"), ("shop", "t1"), (None, "ambiguous")]

    matches = resolve_aliases(create_string_rows(spark, ["service", "key"], *requests), identity_tables).collect()

    assert {(row.service, row.key): row.user_id for row in matches} == {(None, "t1"): "ann", ("travel", "cat"): "dan"}
