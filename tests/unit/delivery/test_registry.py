import subprocess
import sys

import pytest

from aln_jobs.delivery.destinations.registry import DESTINATION_NAMES, load_destination
from aln_schemas.errors import SettingsError


@pytest.mark.parametrize("name", DESTINATION_NAMES)
def test_registered_destination_loads(name):
    assert callable(load_destination(name).stage_diff)


def test_unknown_destination_is_rejected():
    with pytest.raises(SettingsError, match="--to=fax"):
        load_destination("fax")


def test_registry_imports_no_heavy_module():
    script = "import sys, aln_jobs.delivery.destinations.registry; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"duckdb", "phonenumbers", "pyarrow", "pyspark"}.intersection(module_names)
