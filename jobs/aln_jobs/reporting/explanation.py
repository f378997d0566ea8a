"""Why one user is in an audience, or which rule made them ineligible."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from aln_jobs.reporting.formatting import Row
from aln_jobs.reporting.inputs import ReportInputs
from aln_jobs.reporting.user_history import describe_history, find_embedding_row
from aln_jobs.storage.query import QueryEngine
from aln_schemas.config.campaign import Campaign, format_conditions
from aln_schemas.tables.audiences import PAST_CUSTOMER
from aln_schemas.tables.validity import build_validity_predicate


@dataclass(frozen=True)
class UserExplanation:
    """One user's result in a campaign's latest audience. `rank` and `score` are None for a non-member."""

    campaign: str
    user_id: str
    as_of: date
    rank: int | None
    score: float | None
    is_holdout: bool
    text: str

    @property
    def is_member(self) -> bool:
        """Whether the user was selected, including for the holdout."""
        return self.rank is not None


@dataclass(frozen=True)
class _UserQueries:
    """Queries about one user, as of one published audience."""

    inputs: ReportInputs
    engine: QueryEngine
    campaign_name: str
    user_id: str
    as_of: date

    def fetch_campaign_rows(self, table_name: str) -> list[Row]:
        sql = f"from {table_name} where as_of = $as_of and campaign = $campaign and user_id = $user_id"
        return self.engine.fetch_rows(sql, as_of=self.as_of, campaign=self.campaign_name, user_id=self.user_id)

    def fetch_attributes(self) -> list[Row]:
        sql = f"from users where user_id = $user_id and {build_validity_predicate(self.as_of)}"
        return self.engine.fetch_rows(sql, user_id=self.user_id)

    def find_entity_id(self) -> int | None:
        sql = "select entity from entities where key = $user_id and type = 'user'"
        rows = self.engine.fetch_rows(sql, user_id=self.user_id)
        return rows[0]["entity"] if rows else None

    def is_known_user(self) -> bool:
        if self.fetch_attributes():
            return True
        entity_id = self.find_entity_id()
        if entity_id is None:
            return False
        if find_embedding_row(self.inputs, self.as_of, entity_id):
            return True
        # Scanning `events` is slow, so it comes last: only for a user with no event within history_days.
        sql = "select 1 from events where user_id = $user_id and day < $as_of limit 1"
        return bool(self.engine.fetch_rows(sql, user_id=self.user_id, as_of=self.as_of))


def explain_user(inputs: ReportInputs, campaign_name: str, user_id: str) -> UserExplanation:
    """Explain a user's membership in the campaign's latest audience."""
    with inputs.open_query_engine() as engine:
        run = inputs.campaign_status.require_latest_run(campaign_name)
        queries = _UserQueries(inputs, engine, campaign_name, user_id, run["as_of"])
        member = next(iter(queries.fetch_campaign_rows("audiences")), {})
        text = "\n".join(_generate_lines(queries, run, member))
    return UserExplanation(
        campaign=campaign_name,
        user_id=user_id,
        as_of=run["as_of"],
        rank=member.get("rank"),
        score=member.get("score"),
        is_holdout=member.get("holdout", False),
        text=text,
    )


def _generate_lines(queries: _UserQueries, run: Row, member: Row) -> Iterator[str]:
    """`run` is a row of `campaign_runs`, and `member` the user's row of `audiences`, or empty."""
    config = Campaign.model_validate_json(run["settings"])
    campaign_status = queries.inputs.campaign_status
    user_id = queries.user_id
    audience = f"the audience of {queries.campaign_name} as of {queries.as_of}"
    opt_outs = queries.engine.fetch_rows(
        "from opt_outs where user_id = $user_id order by since limit 1", user_id=user_id
    )
    reasons = [f"They opted out on {opt_out['since'].date()}." for opt_out in opt_outs]
    if member:
        yield f"{user_id} is in {audience}: rank {member['rank']:,} of {run['members']:,}, score {member['score']:.2f}."
        if member["holdout"]:
            reasons.append("They are in the holdout.")
        if queries.campaign_name not in campaign_status.live_runs:
            reasons.append(f"The campaign is {campaign_status.get_state(queries.campaign_name)}.")
        yield from (f"{reason} So they are not contacted." for reason in reasons)
    else:
        yield f"{user_id} is not in {audience}."
        reasons.extend(_generate_exclusion_reasons(queries, config))
        if reasons:
            yield from reasons
            return
        if not queries.is_known_user():
            yield f"No user with this id had an event before {queries.as_of}, or was listed under `users`."
            return
        if run["members"] < run["wanted"]:
            yield "They were eligible, but scored under `min_score`."
        else:
            yield f"They were eligible, but did not rank in the top {run['members']:,}."
    yield from describe_history(
        queries.inputs, queries.engine, queries.campaign_name, config.scorer, queries.as_of, queries.find_entity_id()
    )


def _generate_exclusion_reasons(queries: _UserQueries, config: Campaign) -> Iterator[str]:
    if queries.fetch_campaign_rows("seeds"):
        yield f"They are one of its seeds: {config.seeds}."
    for exclusion in queries.fetch_campaign_rows("exclusions"):
        if exclusion["reason"] == PAST_CUSTOMER:
            yield "They are a past customer: they matched the seed rule before its `days`."
        else:
            yield f"They are excluded: {exclusion['reason']}."
    workspace_config = queries.inputs.workspace.config
    attributes = [row for row in queries.fetch_attributes() if row["source"] in workspace_config.users]
    for name, values in config.only.items():
        if any(row["name"] == name and row["value"] in values for row in attributes) or not queries.is_known_user():
            continue
        if name in workspace_config.sensitive_attributes:
            yield "They do not meet `only`."
        else:
            yield f"They do not meet `only`: {format_conditions({name: values})}."
