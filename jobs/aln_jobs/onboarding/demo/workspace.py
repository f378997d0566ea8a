"""A generated world as a workspace: each service's logs in another format, with settings and campaigns."""

import json
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path

import duckdb
import pyarrow as pa

from aln_jobs.onboarding.demo.generator import SERVICES, TASTES, World
from aln_schemas.config.workspace import SYNTHETIC_MARKER
from aln_schemas.errors import SettingsError

_SETTINGS = """\
# Synthetic logs, made by `aln demo`.
events:
  shop:
    service: shop
    path: raw/shop/
    user: customer_id
    item: sku
    time: at
    value: price
    action: {column: event, values: {view: click, wishlist: favorite, order: buy}}
  travel:
    service: travel
    path: raw/travel/*.jsonl.gz
    user: member.id
    item: hotel_id
    time: ts
    action: {column: event, values: {view: click, wishlist: favorite, booking: buy}}
  books:
    service: books
    path: raw/books/
    user: reader
    item: title
    time: time
    value: price
    action: {column: action}

items:
  products:
    service: shop
    path: raw/shop.csv
    item: item
    title: title
    attributes: {brand: brand}
    genres: {department: theme, category: kind}
  hotels: {service: travel, path: raw/travel.csv, item: item, title: title, attributes: {chain: brand}}
  titles: {service: books, path: raw/books.csv, item: item, title: title, genres: {subject: theme}}

users:
  members:
    path: raw/members/
    user: customer_id
    attributes: {age: age, region: region}
    email: email
    phone: phone
    phone_region: US

opt_outs:
  unsubscribed: {path: raw/unsubscribed.csv, user: customer_id}
"""
_CAMPAIGNS = {
    "tea-brand": "seeds: {service: shop, action: buy, items: {brand: tea-1}, days: 90}\nsize: 5%\nholdout: 10%\n",
    "camping-trips": "seeds: {service: travel, action: buy, items: {chain: [camping-1, camping-2]}}\nsize: 100\n",
    "music-club": "seeds: {file: seeds/music-club.csv}\nsize: 5%\n",
}
# The addresses and numbers are of the kinds reserved for examples.
_MEMBERS = """select "user" as customer_id, age, region, 'member' || "user" || '@example.com' as email,
    if("user"::int % 20 = 0 and "user"::int < 2000, format('(202) 555-01{:02}', "user"::int // 20), null) as phone"""
_TITLED = "select *, upper(kind[1]) || kind[2:] || ' no. ' || item[2:] as title"
_LOGS = {
    "shop": (
        "csv",
        """select "user" as customer_id, item as sku, "time" as "at",
           ['view', 'wishlist', 'order'][step + 1] as event, price""",
    ),
    "travel": (
        "jsonl.gz",
        """select {'id': "user"} as member, item as hotel_id, epoch_ms("time") as ts,
           ['view', 'wishlist', 'booking'][step + 1] as event""",
    ),
    "books": (
        "parquet",
        """select "user" as reader, item as title, "time",
           ['click', 'click', 'buy'][step + 1] as action, price""",
    ),
}


def write_workspace(folder: Path, world: World) -> None:
    for service in SERVICES:
        _write(world.catalogue(service), _TITLED, folder / "raw" / f"{service}.csv")
    write_logs(folder, world)
    for block in world.blocks:
        members = folder / "raw" / "members" / f"{block:04}.csv"
        _write(world.people(block), _MEMBERS, members)
    people = world.people(0)
    _write(
        people.take(list(range(7, len(people), 50))),
        'select "user" as customer_id',
        folder / "raw" / "unsubscribed.csv",
    )
    fans = people.filter(people["taste"].to_numpy() == TASTES.index("music"))
    _write(fans.slice(0, 40), 'select "user" as customer_id', folder / "seeds" / "music-club.csv")
    (folder / "campaigns").mkdir(exist_ok=True)
    for name, text in _CAMPAIGNS.items():
        (folder / "campaigns" / f"{name}.yaml").write_text(text)
    (folder / "aln.yaml").write_text(_SETTINGS)


def write_logs(folder: Path, world: World, prefix: str = "") -> None:
    for service, (suffix, columns) in _LOGS.items():
        for block in world.blocks:
            _write(world.events(service, block), columns, folder / "raw" / service / f"{prefix}{block:04}.{suffix}")


def write_demo(folder: Path, world: World) -> World:
    """Writes the workspace, or finds the one that an earlier demo wrote. Returns the world that is there."""
    marker = folder / SYNTHETIC_MARKER
    if marker.exists():
        saved = json.loads(marker.read_text())
        earlier = World(**saved | {"end": date.fromisoformat(saved["end"])})
        if replace(earlier, end=world.end) != world:
            raise SettingsError(f"{folder} holds a demo of another size or seed. Delete it, or name another folder.")
        world = earlier
    elif folder.exists() and any(folder.iterdir()):
        raise SettingsError(f"{folder} is not empty. Name a new folder for the demo.")
    if not (folder / "aln.yaml").exists():
        folder.mkdir(parents=True, exist_ok=True)
        marker.write_text(json.dumps(asdict(world), default=str))
        write_workspace(folder, world)
    return world


def _write(rows: pa.Table, columns: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as database:
        database.register("rows", rows)
        database.execute(f"copy ({columns} from rows) to ?", [str(path)])
