"""Hashes e-mail addresses as the ad platforms do. Lists and opt-outs are matched by the same hashes."""

from pyspark.sql import Column
from pyspark.sql import functions as F

_EMAIL_PATTERN = r"[^@\s,;<>]+@[^@\s,;<>]+\.[^@\s,;<>]+"


def hash_email_for_meta(email: Column) -> Column:
    """Return the SHA-256 of the lowercase address. A hash is passed through, and any other value becomes null."""
    return _hash_email(_normalize_email(email))


def hash_email_for_google(email: Column) -> Column:
    """Hash like `hash_email_for_meta`, after removing whitespace, and dots and `+suffix` from Gmail user names."""
    compact_email = F.regexp_replace(_normalize_email(email), r"[\s\h]", "")
    return _hash_email(F.regexp_replace(compact_email, r"(\.|\+[^@]*)(?=[^@]*@(gmail|googlemail)\.com$)", ""))


def extract_emails(cell: Column) -> Column:
    """Return an array of the addresses, or the one hash, in `cell`. It holds one null if there is neither."""
    emails = F.regexp_extract_all(cell, F.lit(f"({_EMAIL_PATTERN})"))
    return F.when(F.size(emails) > 1, emails).otherwise(F.array(F.when(hash_email_for_google(cell).isNotNull(), cell)))


def _normalize_email(email: Column) -> Column:
    """Convert to lowercase, and strip a display name, `mailto:` and trailing delimiters."""
    return F.regexp_replace(F.lower(email), r"^[^@]*<|^mailto:|[\s>;,]+$", "")


def _hash_email(email: Column) -> Column:
    is_email = email.rlike(f"^{_EMAIL_PATTERN}$")
    is_hash = email.rlike("^[0-9a-f]{64}$") & (email != F.sha2(F.lit(""), 256))
    return F.when(is_email, F.sha2(email, 256)).when(is_hash, email)
