from datetime import UTC, datetime

from aln_jobs.audiences.current import select_contactable_members, select_live_members, select_new_assignments
from aln_jobs.spark.dataframes import create_dataframe


def collect_user_ids(rows):
    return {row.user_id for row in rows.collect()}


def test_holdout_is_assigned_but_not_contacted(spark):
    user_ids = ("new", "assigned", "control", "opted_out")
    rows = [{"campaign": "tea", "user_id": user_id, "holdout": user_id == "control"} for user_id in user_ids]
    audiences = create_dataframe(spark, rows, "campaign string, user_id string, holdout boolean")
    opt_outs = create_dataframe(spark, [{"user_id": "opted_out"}], "user_id string")
    assignment_rows = [
        {"campaign": "tea", "user_id": "assigned", "experiment": "second"},
        {"campaign": "tea", "user_id": "new", "experiment": "first"},
    ]
    assignments = create_dataframe(spark, assignment_rows, "campaign string, user_id string, experiment string")

    members = select_live_members(audiences, opt_outs, {"tea": "second"})

    assert collect_user_ids(select_contactable_members(members)) == {"new", "assigned"}
    assert collect_user_ids(select_new_assignments(members, assignments, datetime.now(UTC))) == {"new", "control"}
