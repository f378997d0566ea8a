"""Keeps `opt_outs` up to date with `consents`. PySpark is imported only if there is work to do."""

from aln_jobs.pipeline.context import PipelineContext
from aln_jobs.storage.tables import TableStore
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables import ALIASES, CONSENTS, CONTACTS, ENTITIES, OPT_OUTS, USERS
from aln_schemas.tables.writes import TableWrite

_CHECKPOINT_SCOPE = "opt_outs"


def are_opt_outs_resolved(context: PipelineContext) -> bool:
    """Return whether `opt_outs` reflects the current consents and identities."""
    if context.tables.is_empty(CONSENTS):
        return True
    return context.checkpoints.is_up_to_date(_CHECKPOINT_SCOPE, _build_checkpoint(context.tables))


def resolve_opt_outs(context: PipelineContext) -> None:
    """Resolve the ids and e-mail addresses in `consents` to the users in `opt_outs`, unless that is up to date."""
    if are_opt_outs_resolved(context):
        return

    from aln_jobs.pipeline.identity import load_identity_tables
    from aln_jobs.privacy.opt_outs import compute_active_opt_outs, has_opt_out_changes, resolve_consent_users

    spark_tables = context.open_spark_tables()
    stored_opt_outs = spark_tables.read_table(OPT_OUTS)
    user_consents = resolve_consent_users(
        spark_tables.read_table(CONSENTS),
        load_identity_tables(context),
        context.config,
        has_aliases=not context.tables.is_empty(ALIASES),
    )
    active_opt_outs = compute_active_opt_outs(user_consents, stored_opt_outs)
    # A commit to `opt_outs` invalidates every audience, so none is made without a change.
    if has_opt_out_changes(active_opt_outs, stored_opt_outs):
        spark_tables.commit_writes(TableWrite(OPT_OUTS, active_opt_outs))
    context.checkpoints.record_values(_CHECKPOINT_SCOPE, _build_checkpoint(context.tables))


def _build_checkpoint(tables: TableStore) -> dict[str, str]:
    # An e-mail address or an alias may be linked to a user only after it has opted out.
    input_versions = tables.get_table_versions(ALIASES, CONSENTS, CONTACTS, ENTITIES, USERS)
    return {"inputs": compute_fingerprint(input_versions, tables.get_table_ids(OPT_OUTS))}
