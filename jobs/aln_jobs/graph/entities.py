"""The nodes of the graph. An entity id is a hash of type, service and key, so it is stable across lakes and days."""

from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from aln_schemas.tables.attributes import GENRE_SEPARATOR


class Entity(NamedTuple):
    """The column expressions that identify a node."""

    type: Column
    service: Column
    key: Column

    @property
    def id(self) -> Column:
        """The entity id."""
        return F.xxhash64(self.type, self.service, self.key)

    @property
    def columns(self) -> list[Column]:
        """The columns of a row of `entities`."""
        return [self.id.alias("entity"), self.type.alias("type"), self.service.alias("service"), self.key.alias("key")]


def build_user_entity() -> Entity:
    """Return the user of a row with `user_id`."""
    return Entity(F.lit("user"), F.lit(""), F.col("user_id"))


def build_item_entity() -> Entity:
    """Return the item of a row with `service` and `item_id`."""
    return Entity(F.lit("item"), F.col("service"), F.col("item_id"))


def build_service_entity() -> Entity:
    """Return the service of a row with `service`."""
    return Entity(F.lit("service"), F.col("service"), F.col("service"))


def build_demographic_entity() -> Entity:
    """Return the attribute value of a row of `users`."""
    return Entity(F.lit("attribute"), F.lit(""), _build_attribute_key())


def build_activity_bucket_entity() -> Entity:
    """Return the activity or spend bucket of a row with `service`, `name` and `value`."""
    return Entity(F.lit("band"), F.col("service"), _build_attribute_key())


def build_item_attribute_entity() -> Entity:
    """Return the attribute value or genre of a row of `items`.

    The key of a genre is its full path, so `Tea > Other` differs from `Coffee > Other`.
    """
    is_genre = F.col("parent").isNotNull()
    genre_path = F.concat_ws(GENRE_SEPARATOR, F.nullif("parent", F.lit("")), "value")
    entity_type = F.when(is_genre, "genre").otherwise("attribute")
    return Entity(entity_type, F.col("service"), F.when(is_genre, genre_path).otherwise(_build_attribute_key()))


def build_parent_genre_entity() -> Entity:
    """Return the parent genre of a row of `items`."""
    return Entity(F.lit("genre"), F.col("service"), F.col("parent"))


def _build_attribute_key() -> Column:
    return F.concat_ws("=", "name", "value")
