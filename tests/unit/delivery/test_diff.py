from datetime import UTC, date, datetime
from hashlib import sha256

import pytest

from aln_jobs.delivery.contacts import ContactFormat
from aln_jobs.delivery.diff import DroppedCounts, compute_audience_diff
from aln_jobs.storage.objects import ObjectStore
from aln_jobs.storage.query import QueryEngine
from aln_jobs.storage.tables import TableStore
from aln_jobs.storage.validation import TableValidator
from aln_schemas.tables import CONTACTS, CURRENT_AUDIENCES, OPT_OUTS, SENT
from aln_schemas.tables.writes import TableWrite

CONTACT_FORMAT = ContactFormat(("Email", "Phone"), "email_google", phone_prefix="")
PHONE = "+16505551212"
PHONE_HASH = sha256(b"16505551212").hexdigest()


@pytest.fixture
def tables(tmp_path):
    """The audience of `tea` is ann, bob and eve, and eve has opted out."""
    objects = ObjectStore(tmp_path)
    table_store = TableStore(objects, TableValidator(objects, datetime.now(UTC)))
    members = [{"user_id": user_id, "rank": rank} for rank, user_id in enumerate(("ann", "bob", "eve"), start=1)]
    write_rows(table_store, CURRENT_AUDIENCES, members, campaign="tea")
    write_rows(table_store, OPT_OUTS, [{"user_id": "eve"}])
    return table_store


def write_rows(tables, table, rows, **constant_columns):
    tables.update_schema(table)
    tables.commit_unvalidated(TableWrite(table, [constant_columns | row for row in rows]))


def create_contact(user_id, email_hash, phone=None):
    return {"user_id": user_id, "email": "raw", "email_meta": email_hash, "email_google": email_hash, "phone": phone}


def compute_diff(tables, contact_format):
    with QueryEngine(tables, include_private=True) as engine:
        return compute_audience_diff(
            engine,
            campaign_name="tea",
            as_of=date(2026, 3, 3),
            destination_name="test",
            contact_format=contact_format,
            contact_sources=["crm"],
        )


def test_user_id_diff_repeats_uncertain_rows(tables):
    certainty_by_user = {"ann": True, "bob": False, "eve": True}
    sent_rows = [{"user_id": user_id, "is_certain": is_certain} for user_id, is_certain in certainty_by_user.items()]
    write_rows(tables, SENT, sent_rows, campaign="tea", destination="test")

    diff = compute_diff(tables, None)

    assert diff.members["user_id"].to_pylist() == ["ann", "bob"]
    assert diff.added["user_id"].to_pylist() == ["bob"]
    assert diff.removed["user_id"].to_pylist() == ["eve"]
    for state, expected in (
        (diff.pending_state, {"ann": True, "bob": False, "eve": False}),
        (diff.confirmed_state, {"ann": True, "bob": True}),
    ):
        assert {row["user_id"]: row["is_certain"] for row in state.to_pylist()} == expected


def test_contact_shared_with_opted_out_user_is_suppressed(tables):
    contacts = [create_contact("ann", "a", PHONE), create_contact("bob", None, "1"), create_contact("eve", "e", PHONE)]
    write_rows(tables, CONTACTS, contacts, source="crm")

    diff = compute_diff(tables, CONTACT_FORMAT)

    assert diff.members.to_pylist() == [{"Email": "a", "Phone": None}]
    assert diff.dropped_counts == DroppedCounts(
        unreachable_users=1, invalid_emails=1, invalid_phones=1, suppressed_contacts=1
    )


def test_removal_omits_hash_that_stays_on_list(tables):
    write_rows(tables, CONTACTS, [create_contact("ann", "new", PHONE)], source="crm")
    sent_row = {"email": "old", "phone": PHONE_HASH, "is_certain": True}
    write_rows(tables, SENT, [sent_row], campaign="tea", destination="test")

    diff = compute_diff(tables, CONTACT_FORMAT)

    assert diff.added.to_pylist() == [{"Email": "new", "Phone": PHONE_HASH}]
    assert diff.removed.to_pylist() == [{"Email": "old", "Phone": None}]
