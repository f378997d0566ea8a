"""The same rows give the same tables, however they are split into files and runs."""

import random
from datetime import date, timedelta

CONFIG = """
events:
  shop: {service: shop, path: shop, user: u, alias: a, item: i, time: t, id: id, order: o, action: {column: action}}
  travel: {service: travel, path: travel, user: u, alias: a, item: i, time: t, action: {column: action}}
identities:
  links: {service: travel, path: links, alias: local, user: shared}
opt_outs:
  unsubscribed: {path: unsubscribed.csv, user: id, service: travel}
"""
HEADERS = {"shop": "u,a,i,t,id,o,action", "travel": "u,a,i,t,action", "links": "local,shared"}


def generate_case():
    """Return the raw rows by source, and the expected events."""
    rng = random.Random(0)
    rows = {source: [] for source in HEADERS}
    events = set()

    def draw_day():
        return str(date(2026, 2, 20) + timedelta(rng.randrange(20)))

    for index in range(12):
        user = f"u{index}"
        click_day, order_day, resend_day, refund_day, booking_day, search_day = (draw_day() for _ in range(6))
        is_ambiguous = index % 4 == 0
        is_linked = index % 3 > 0
        is_resent_with_user = index % 2 == 1
        is_refunded = not is_linked

        anonymous_click = f",c{index},x,{click_day},,,click"
        rows["shop"] += [anonymous_click, anonymous_click, f"{user},c{index},,{draw_day()},,,"]
        competing_link = f"other,c{index},,{draw_day()},,,"
        if is_ambiguous:
            rows["shop"].append(competing_link)
        else:
            events.add((user, "x", "click", click_day))

        # Each order is sent twice, the second time with either the user id or only the cookie id.
        for item in "yz":
            rows["shop"].append(f"{user},,{item},{order_day},o{index},o{index},buy")
            resent_ids = f"{user}," if is_resent_with_user else f",c{index}"
            rows["shop"].append(f"{resent_ids},{item},{resend_day},o{index},o{index},buy")
            events.add((user, item, "buy", min(order_day, resend_day) if is_resent_with_user else order_day))
            if is_refunded:
                events.add((user, item, "return", refund_day))
        if is_refunded:
            rows["shop"].append(f",,,{refund_day},,o{index},return")

        rows["travel"] += [f"t{index},k{index},h,{booking_day},buy", f",k{index},h,{search_day},click"]
        if is_linked:
            rows["links"].append(f"t{index},{user}")
            if is_ambiguous:
                rows["links"].append(f"t{index},other")
            else:
                events |= {(user, "h", "buy", booking_day), (user, "h", "click", search_day)}
    return rows, events


def ingest_shuffled_rows(workspace, rows_by_source, run_count, rng):
    """Load two files per source and run, each with one duplicate row, and delete a loaded file between runs."""
    workspace.write_file("aln.yaml", CONFIG)
    workspace.write_file("unsubscribed.csv", "id\nt1\nu2")
    for rows in rows_by_source.values():
        rng.shuffle(rows)
    file_count = 2 * run_count
    for run_index in range(run_count):
        for source, rows in rows_by_source.items():
            for file_index in (2 * run_index, 2 * run_index + 1):
                file_rows = rows[file_index::file_count] + rng.sample(rows[::file_count], 1)
                workspace.write_file(f"{source}/{rng.random()}.csv", "\n".join([HEADERS[source], *file_rows]))
        workspace.run_command("run", "--stage=ingest")
        if run_index < run_count - 1:
            rng.choice(sorted(workspace.root.glob("shop/*"))).unlink()
    workspace.run_command("run", "--stage=consent")


def test_tables_do_not_depend_on_file_and_run_split(create_workspace):
    tables_by_run_count = {}
    for random_seed, run_count in enumerate([1, 2, 3]):
        workspace = create_workspace(f"arrival_order_{run_count}")
        rows, expected_events = generate_case()

        ingest_shuffled_rows(workspace, rows, run_count, random.Random(random_seed))

        events = workspace.run_query("select user_id, item_id, action, day from events")
        assert sorted(events) == sorted(expected_events), f"{run_count=}"
        assert workspace.run_query("select user_id from opt_outs") == [("u1",)]
        assert not workspace.run_query("from loads where read != accepted + duplicate + anonymous + unmapped")
        tables_by_run_count[run_count] = [
            workspace.run_query(f"from {table} order by all") for table in ("event_days", "aliases")
        ]

    assert all(tables_by_run_count[1])
    assert tables_by_run_count[1] == tables_by_run_count[2] == tables_by_run_count[3]
