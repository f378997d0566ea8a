"""Display names of the graph's entities.

The column `until` is the last as-of date on which a row is valid; null if the row is current.
"""

from collections.abc import Iterable
from typing import Any

from aln_jobs.storage.query import QueryEngine
from aln_jobs.storage.tables import TableStore

_NAMES_QUERY = """
    with requested as (from entities where type != 'user' and entity in (select unnest($ids))),
    titles as (
        select service, item_id as key, max(value) as title from items
        where name is null and until is null and value != '' group by all
    )
    select entity, type, service, coalesce(case when type = 'item' then title end, key) as name
    from requested left join titles using (service, key)
"""


def find_entity_names(tables: TableStore, entity_ids: Iterable[int]) -> dict[int, dict[str, Any]]:
    """Map each entity id to its `entity`, `type`, `service` and `name`."""
    with QueryEngine(tables) as engine:
        return {row["entity"]: row for row in engine.fetch_rows(_NAMES_QUERY, ids=sorted(set(entity_ids)))}
