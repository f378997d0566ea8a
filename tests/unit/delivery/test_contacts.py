from hashlib import sha256

import pytest

from aln_jobs.delivery.contacts import ContactFormat

CONTACT_FORMAT = ContactFormat(("email", "phone"), "email_meta", phone_prefix="+")


@pytest.mark.parametrize(
    ("phone", "region", "expected_hash"),
    [
        ("(650) 555-1212", "US", sha256(b"+16505551212").hexdigest()),
        ("+1 650 555 1212", None, sha256(b"+16505551212").hexdigest()),
        ("CD" * 32, None, "cd" * 32),
        ("(650) 555-1212", None, None),
        ("12345", "US", None),
        (sha256().hexdigest(), None, None),
    ],
    ids=["national", "international", "hash", "no_region", "invalid", "hash_of_empty_text"],
)
def test_hash_phone(phone, region, expected_hash):
    assert CONTACT_FORMAT.hash_phone(phone, region) == expected_hash
