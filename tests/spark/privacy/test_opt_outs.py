from datetime import UTC, datetime

from aln_jobs.privacy.opt_outs import compute_active_opt_outs, has_opt_out_changes
from aln_jobs.spark.dataframes import create_dataframe

CONSENT_SCHEMA = "section string, source string, key string, time timestamp, is_preset boolean, user_id string"
OPT_OUT_SCHEMA = "user_id string, source string, since timestamp"


def create_opt_in(user_id, day, **overrides):
    time = datetime(2026, 3, day, tzinfo=UTC)
    row = {"section": "opt_ins", "source": "form", "key": user_id, "time": time, "is_preset": False}
    return row | {"user_id": user_id} | overrides


def test_only_later_unambiguous_opt_in_revokes_opt_out(spark):
    user_ids = ("later", "earlier", "shared", "same_preset", "other_preset")
    since = datetime(2026, 3, 2, tzinfo=UTC)
    stored_rows = [{"user_id": user_id, "source": "site", "since": since} for user_id in user_ids]
    stored_opt_outs = create_dataframe(spark, stored_rows, OPT_OUT_SCHEMA)
    opt_ins = [
        create_opt_in("later", 3),
        create_opt_in("earlier", 1),
        create_opt_in("shared", 3, key="family@example.com"),
        create_opt_in("relative", 3, key="family@example.com"),
        create_opt_in("same_preset", 3, source="site", is_preset=True),
        create_opt_in("other_preset", 3, source="app", is_preset=True),
    ]

    active_opt_outs = compute_active_opt_outs(create_dataframe(spark, opt_ins, CONSENT_SCHEMA), stored_opt_outs)

    assert {row.user_id for row in active_opt_outs.collect()} == {"earlier", "shared", "other_preset"}
    assert has_opt_out_changes(active_opt_outs, stored_opt_outs)
    assert not has_opt_out_changes(stored_opt_outs, stored_opt_outs)
