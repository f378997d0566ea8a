import pytest

from aln_schemas.config.workspace import SECTIONS, Workspace
from aln_schemas.errors import SettingsError

EVENTS = "events:\n  orders: {service: shop, path: raw, user: u, item: i, time: t, action: buy}\n"
ITEMS = "items:\n  all: {service: shop, path: items.csv, item: i, attributes: {brand: b}}\n"
PRESET_EVENTS = "events: {web: {service: shop, path: raw, preset: segment}}\n"


@pytest.mark.parametrize(
    ("text", "expected_key", "expected_value"),
    [
        (EVENTS + "histroy_days: 30", "histroy_days", "`history_days`?"),
        (EVENTS.replace("time:", "tiem:"), "events.orders.tiem", "`time`?"),
        (EVENTS.replace("buy", "{colum: e}"), "events.orders.action.colum", "`column`?"),
        (EVENTS.replace("user: u, ", ""), "events.orders.user", "`events.orders.user`"),
        ("", "events", "`events`"),
        ("- a list", None, "mapping"),
        (EVENTS + "timezone: Tokyo", "timezone", "`Tokyo`"),
        (EVENTS + "training: {dim: many}", "training.dim", "integer"),
        (EVENTS + EVENTS, None, "line 3: duplicate key `events`"),
        (EVENTS + "lake: [", None, "line 3"),
        (EVENTS + "lake: gs://bucket", "lake", "`gs`"),
        (EVENTS + ITEMS.replace("shop", "shpo"), "items.all.service", "`shpo`"),
        (EVENTS + ITEMS.replace("brand", "id"), "items.all", "`id`"),
        (EVENTS.replace("buy", "buy, preset: ga4"), "events.orders.action", "`preset`"),
        (PRESET_EVENTS.replace("segment", "ga3"), "events.web.preset", "ga4, segment, shopify"),
        (EVENTS.replace("buy", "buy, encoding: rot13"), "events.orders.encoding", "`rot13`"),
        (EVENTS.replace("item: i", "item: 'a[].i', value: 'b[].v'"), "events.orders", "`b[]`"),
        (EVENTS + "opt_outs: {a: {path: a.csv}}", "opt_outs.a", "`user` or `email`"),
        (EVENTS + "opt_outs: {a: {path: a.csv, email: e}}", "opt_outs.a.email", "`users`"),
        (EVENTS + "opt_ins: {a: {path: a.csv, user: u}}", "opt_ins.a.time", "`opt_ins.a.time`"),
        (EVENTS + "users: {a: {path: a, user: u, phone_region: UK}}", "users.a.phone_region", "`UK`"),
        (EVENTS + "users: {a: {path: a, user: u, attributes: {age: a}, sensitive: aeg}}", "users.a.sensitive", "`aeg`"),
        (EVENTS + "users: {a: {path: a, user: u, attributes: {mail: m}, email: m}}", "users.a.attributes", "`m`"),
        ((EVENTS + "# café").encode("latin-1"), None, "UTF-8"),
    ],
)
def test_invalid_config_names_file_key_and_value(text, expected_key, expected_value, empty_workspace):
    empty_workspace.write_file("aln.yaml", text)
    with pytest.raises(SettingsError) as raised:
        Workspace.open(empty_workspace.root)
    message = str(raised.value)
    assert (raised.value.file, raised.value.key) == ("aln.yaml", expected_key)
    assert message.startswith("aln.yaml")
    assert expected_key is None or expected_key in message
    assert expected_value in message


@pytest.mark.parametrize(
    ("text", "expected_sections"),
    [
        ("", ["items", "users", "opt_outs", "opt_ins"]),
        ("items: {all: {service: shop, path: raw, preset: segment}}", ["users", "opt_outs", "opt_ins"]),
        ("identities: {ids: {service: shop, path: a, alias: a, user: u}}", ["items", "opt_outs", "opt_ins"]),
    ],
)
def test_preset_adds_derived_sources(text, expected_sections, empty_workspace):
    empty_workspace.write_file("aln.yaml", PRESET_EVENTS + text)
    config = Workspace.open(empty_workspace.root).config
    assert [section for section in SECTIONS if "web (segment)" in getattr(config, section)] == expected_sections
