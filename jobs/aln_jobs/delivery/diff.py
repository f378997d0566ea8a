"""Computes the rows of an export, and their difference from the rows that the destination has. Needs no JVM.

The table `sent` records the rows that each destination has. Its `is_certain` is false if the export that added or
removed the row did not finish. `email` and `phone` are SHA-256 hashes in `sent` and in every relation here, except in
`contacts` and the relations that select all of its columns (`contact_rows`, `hashed`, `allowed`) and in `phone_hashes`.
`email_meta` and `email_google` are an address's hashes under each platform's normalization. A null `until` marks a
current contact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from aln_jobs.delivery.contacts import ContactFormat
from aln_jobs.storage.query import QueryEngine

_CREATE_MEMBERS = """
    create temp table members as
    select user_id, rank, score from current_audiences anti join opt_outs using (user_id) where campaign = $campaign
"""
_CREATE_PREVIOUS_ROWS = """
    create temp table previous_rows as
    select user_id, email, phone, is_certain from sent where campaign = $campaign and destination = $destination
"""
# An e-mail address or a phone number that a member shares with a suppressed user would reach that user too.
_CREATE_CONTACT_ROWS = """
    create temp table contact_rows as
    with suppressed_users as (
        select user_id from opt_outs
        union select user_id from audiences where as_of = $as_of and campaign = $campaign and holdout
    )
    select *, right(regexp_replace(phone, '\\D', '', 'g'), 4) as phone_suffix,
        user_id in (from suppressed_users) as is_suppressed
    from contacts
    where is_suppressed
        or (until is null and source in (select unnest($sources)) and user_id in (select user_id from members))
"""
# Parsing is slow, so a suppressed user's number is parsed only if it may equal a member's. 64 characters are a hash.
_SELECT_PHONES = """
    select distinct phone, phone_region from contact_rows
    where phone is not null and (
        phone_suffix in (select phone_suffix from contact_rows where not is_suppressed)
        or length(phone) = 64
        or exists (from contact_rows where not is_suppressed and length(phone) = 64)
    )
"""
_CREATE_MEMBER_HASHES = """
    create temp table member_hashes as
    with hashed as (
        select contact_rows.*, hash from contact_rows left join phone_hashes
        on contact_rows.phone = phone_hashes.phone
            and contact_rows.phone_region is not distinct from phone_hashes.phone_region
    ),
    suppressed as (select unnest([email_meta, email_google, hash]) as hash from hashed where is_suppressed),
    allowed as (
        select *,
            not exists (from suppressed where suppressed.hash = email_google)
                and not exists (from suppressed where suppressed.hash = email_meta) as is_email_allowed,
            not exists (from suppressed where suppressed.hash = hashed.hash) as is_phone_allowed
        from hashed where not is_suppressed
    )
    select user_id, if(is_email_allowed, {email_hash}, null) as email, if(is_phone_allowed, hash, null) as phone,
        allowed.email is not null and {email_hash} is null as is_invalid_email,
        allowed.phone is not null and hash is null as is_invalid_phone,
        (not is_email_allowed)::int + (not is_phone_allowed)::int as suppressed_count
    from allowed
"""
_COUNT_DROPPED = """
    select (select count(*) from members) - count(distinct user_id) filter (coalesce(email, phone) is not null)
            as unreachable_users,
        count(*) filter (is_invalid_email) as invalid_emails, count(*) filter (is_invalid_phone) as invalid_phones,
        coalesce(sum(suppressed_count), 0)::bigint as suppressed_contacts
    from member_hashes
"""

# `target_rows` is what the destination must have after the export, in the columns of `sent`.
_CREATE_USER_ID_TARGET = """
    create temp view target_rows as select user_id, null::text as email, null::text as phone from members
"""
_CREATE_CONTACT_TARGET = """
    create temp table target_rows as
    select distinct null::text as user_id, email, phone from member_hashes where coalesce(email, phone) is not null
"""
_SELECT_ADDED = """
    select user_id, email, phone from target_rows
    except select user_id, email, phone from previous_rows where is_certain
"""
# A removal omits a hash that stays on the list, because the platform would remove that hash's user.
_SELECT_REMOVED_HASHES = """
    select distinct if(email in (select email from target_rows), null, email) as removed_email,
        if(phone in (select phone from target_rows), null, phone) as removed_phone
    from previous_rows where coalesce(removed_email, removed_phone) is not null order by all
"""
_SELECT_PENDING_STATE = """
    select user_id, email, phone, count(*) = 2 and bool_and(is_certain) as is_certain
    from (from previous_rows union all select *, true from target_rows) group by all
"""
_SELECT_CONFIRMED_STATE = "select *, true as is_certain from target_rows"


@dataclass(frozen=True)
class DroppedCounts:
    """What an export of contact details omitted, by reason."""

    unreachable_users: int = 0  # members without a usable e-mail address or phone number
    invalid_emails: int = 0
    invalid_phones: int = 0
    suppressed_contacts: int = 0  # shared with a user who opted out or is in the holdout


@dataclass(frozen=True)
class AudienceDiff:
    """An audience in a destination's format, and its changes since the last export to that destination.

    Attributes:
        members: All rows: `user_id`, `rank` and `score`, or the two columns of `ContactFormat.header`.
        added: The members that the destination is not certain to have.
        removed: The identifiers that the destination may have and must delete.
        pending_state: The rows of `sent` while the export is in progress.
        confirmed_state: The rows of `sent` after the export.
        dropped_counts: What was omitted from `members`.
    """

    members: pa.Table
    added: pa.Table
    removed: pa.Table
    pending_state: pa.Table
    confirmed_state: pa.Table
    dropped_counts: DroppedCounts


def compute_audience_diff(
    engine: QueryEngine,
    *,
    campaign_name: str,
    as_of: date,
    destination_name: str,
    contact_format: ContactFormat | None,
    contact_sources: Sequence[str],
) -> AudienceDiff:
    """Compare a campaign's current audience with the rows that `sent` records for a destination.

    Args:
        engine: An engine that includes private columns. Temporary tables are left in it, so it serves one call.
        campaign_name: The campaign to export.
        as_of: The date of the campaign's latest audience, whose holdout is suppressed.
        destination_name: The `destination` in `sent`.
        contact_format: The format of hashed contact details, or None to export user ids.
        contact_sources: The `users` sources whose contact details may be exported.
    """
    sent_key = {"campaign": campaign_name, "destination": destination_name}
    engine.fetch_arrow(_CREATE_MEMBERS, campaign=campaign_name)
    engine.fetch_arrow(_CREATE_PREVIOUS_ROWS, **sent_key)
    if contact_format is None:
        members, added, removed = _diff_user_ids(engine)
        dropped_counts = DroppedCounts()
    else:
        engine.fetch_arrow(_CREATE_CONTACT_ROWS, campaign=campaign_name, as_of=as_of, sources=list(contact_sources))
        members, added, removed = _diff_contact_hashes(engine, contact_format)
        dropped_counts = DroppedCounts(**engine.fetch_rows(_COUNT_DROPPED)[0])

    def fetch_state(query: str) -> pa.Table:
        return engine.fetch_arrow(
            f"select $campaign as campaign, $destination as destination, * from ({query})", **sent_key
        )

    return AudienceDiff(
        members=members,
        added=added,
        removed=removed,
        pending_state=fetch_state(_SELECT_PENDING_STATE),
        confirmed_state=fetch_state(_SELECT_CONFIRMED_STATE),
        dropped_counts=dropped_counts,
    )


def _diff_user_ids(engine: QueryEngine) -> list[pa.Table]:
    """Create `target_rows`, and return the members, the added rows and the removed rows."""
    engine.fetch_arrow(_CREATE_USER_ID_TARGET)
    queries = (
        "from members order by rank",
        f"from members semi join ({_SELECT_ADDED}) using (user_id) order by rank",
        "select user_id from previous_rows anti join members using (user_id) order by all",
    )
    return [engine.fetch_arrow(query) for query in queries]


def _diff_contact_hashes(engine: QueryEngine, contact_format: ContactFormat) -> list[pa.Table]:
    """Create `member_hashes` and `target_rows`, and return the members, the added rows and the removed rows."""
    phones = engine.fetch_arrow(_SELECT_PHONES)
    hashes = map(contact_format.hash_phone, *(column.to_pylist() for column in phones.columns))
    engine.register_table("phone_hashes", phones.append_column("hash", pa.array(hashes, pa.string())))
    engine.fetch_arrow(_CREATE_MEMBER_HASHES.format(email_hash=contact_format.email_hash_column))
    engine.fetch_arrow(_CREATE_CONTACT_TARGET)
    queries = (
        "select email, phone from target_rows order by all",
        f"select email, phone from ({_SELECT_ADDED}) order by all",
        _SELECT_REMOVED_HASHES,
    )
    return [engine.fetch_arrow(query).rename_columns(list(contact_format.header)) for query in queries]
