"""Write a synthetic workspace with a released `aln`, and archive it as the fixture of that release's format version.

Usage: python write_fixture.py ALN_EXECUTABLE EXPORT_DIRECTORY ARCHIVE.tar.xz

The table `exports` stores the absolute EXPORT_DIRECTORY, so pass a neutral path such as /exports.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tarfile
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

AS_OF = date(2026, 3, 3)
USER_COUNT = 400
ITEM_COUNT = 120
CLUSTER_COUNT = 6
HISTORY_DAYS = 60
# `loads` stores modification times in nanoseconds, and a tar archive preserves only whole seconds exactly.
MODIFICATION_TIME = 1_772_496_000

CONFIG = """\
events:
  orders:
    {service: shop, path: raw/orders/, user: user, item: sku, time: time, value: price, action: {column: action}}
  trips: {service: travel, path: raw/trips.csv, user: traveler, item: hotel, time: time, action: click}
  app: {service: app, path: raw/segment.jsonl, preset: segment}
items:
  products:
    service: shop
    path: raw/products.csv
    item: sku
    title: title
    attributes: {brand: brand}
    genres: {department: department, category: category}
users:
  members: {path: raw/members.csv, user: user, attributes: {region: region}, email: email}
identities:
  travelers: {service: travel, path: raw/travelers.csv, alias: traveler, user: user}
opt_outs:
  unsubscribed: {path: raw/unsubscribed.csv, user: user}
training: {dim: 8, max_epochs: 5}
"""
RULE = "seeds: {service: shop, action: buy, items: {brand: brand-1}, days: 45}\nsize: 40\n"
SCORERS = ("ranker_no_graph", "gcn", "similarity", "pkge", "xgboost", "logistic", "most_active")
CAMPAIGNS = {
    "rule": RULE + "holdout: 20%\n",
    "list": "seeds: {file: seeds/list.csv}\nsize: 10%\nexclude: [{campaign: rule}]\n",
    **{scorer: f"{RULE}scorer: {scorer}\n" for scorer in SCORERS},
}


def generate_files() -> dict[str, list[str]]:
    """Return the lines of each input file. User n prefers the items of cluster n mod CLUSTER_COUNT."""
    rng = random.Random(0)

    def draw_time() -> str:
        return f"{AS_OF - timedelta(rng.randint(1, HISTORY_DAYS))}T{rng.randrange(24):02}:00:00Z"

    orders = ["user,sku,time,price,action"]
    for user in range(USER_COUNT):
        for _ in range(rng.randint(3, 30)):
            cluster = user % CLUSTER_COUNT if rng.random() < 0.8 else rng.randrange(CLUSTER_COUNT)
            item = rng.randrange(cluster, ITEM_COUNT, CLUSTER_COUNT)
            (action,) = rng.choices(["view", "buy", "return"], [60, 38, 2])
            orders.append(f"u{user},s{item},{draw_time()},{5 + item % 20},{action}")
    segment_events = [
        {"messageId": f"m{user}", "type": "track", "event": "Product Viewed", "timestamp": draw_time()}
        | {"userId": f"u{user}", "anonymousId": f"device-{user}", "properties": {"product_id": f"p{user % 5}"}}
        for user in range(20)
    ]
    return {
        "raw/orders/history.csv": orders,
        "raw/trips.csv": ["traveler,hotel,time", *(f"t{n % 60},h{n % 6},{draw_time()}" for n in range(200))],
        "raw/travelers.csv": ["traveler,user", *(f"t{user},u{user}" for user in range(50))],
        "raw/segment.jsonl": [json.dumps(event) for event in segment_events],
        "raw/products.csv": [
            "sku,title,brand,department,category",
            *(f"s{n},Item {n},brand-{n % 24},department-{n % 6},category-{n % 12}" for n in range(ITEM_COUNT)),
        ],
        "raw/members.csv": [
            "user,region,email",
            *(f"u{user},region-{user % 4},member{user}@example.com" for user in range(USER_COUNT)),
        ],
        "raw/unsubscribed.csv": ["user", "u7", "u13"],
        "seeds/list.csv": ["user_id", *(f"u{user}" for user in range(2, 180, CLUSTER_COUNT))],
    }


def reset_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def write_archive(root: Path, archive_path: Path) -> None:
    """Archive the workspace without its host names and local paths, which no reader uses."""
    for name in ("logs", "lake/locks"):
        shutil.rmtree(root / name, ignore_errors=True)
    for commit in root.glob("lake/*/_delta_log/*.json"):  # `commitInfo` records where a table was created
        commit.write_text(re.sub(r'"file://[^"]*/lake/', '"lake/', commit.read_text()))
    with tarfile.open(archive_path, "w:xz") as archive:
        archive.add(root, ".", filter=reset_owner)


def write_fixture(executable: str, export_directory: Path, archive_path: Path) -> None:
    with TemporaryDirectory() as directory:
        root = Path(directory)
        files = {name: "\n".join(lines) + "\n" for name, lines in generate_files().items()}
        files |= {f"campaigns/{name}.yaml": text for name, text in CAMPAIGNS.items()}
        for name, text in (files | {"aln.yaml": CONFIG}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
            os.utime(root / name, (MODIFICATION_TIME, MODIFICATION_TIME))
        for arguments in (
            ["run", f"--as-of={AS_OF}"],
            ["erase", "u19"],
            ["run", f"--as-of={AS_OF}"],
            ["export", "rule", "--to=csv", f"--out={export_directory / 'csv'}"],
            ["export", "rule", "--to=meta", f"--out={export_directory / 'meta'}"],
        ):
            subprocess.run([executable, *arguments], cwd=root, check=True)
        shutil.move(export_directory, root / "exports")
        write_archive(root, archive_path)


if __name__ == "__main__":
    write_fixture(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
