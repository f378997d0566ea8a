from pathlib import Path

import pytest

from aln_schemas.config.base import ConfigModel
from aln_schemas.docs import settings, tables

DOCS_DIRECTORY = Path(__file__).parents[3] / "docs"


def find_leaf_classes(base):
    return {leaf for subclass in base.__subclasses__() for leaf in find_leaf_classes(subclass)} or {base}


@pytest.mark.parametrize(("name", "generator"), [("tables", tables), ("settings", settings)])
def test_generated_page_is_up_to_date(name, generator):
    assert (DOCS_DIRECTORY / f"{name}.md").read_text() == generator.render_page(), "run `make docs`"


def test_every_setting_is_documented():
    models = set(settings.MODELS_BY_HEADING.values())
    assert find_leaf_classes(ConfigModel) <= models
    assert all(field.description for model in models for field in model.model_fields.values())
