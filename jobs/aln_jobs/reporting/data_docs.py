"""Great Expectations' Data Docs site, built from the validation results in the lake."""

import json
from datetime import datetime
from pathlib import Path

from aln_jobs.storage.objects import ObjectStore
from aln_jobs.storage.validation import VALIDATION_RUN_FORMAT, import_great_expectations
from aln_schemas.artifacts.files import delete_path
from aln_schemas.errors import SettingsError


def build_data_docs(objects: ObjectStore, output_directory: Path, run_count: int) -> Path:
    """Replace `output_directory` with a site of the latest `run_count` runs, and return its index page."""
    if run_count < 1:
        raise SettingsError(f"--runs={run_count} must be at least 1.", key="--runs")
    run_names = objects.list_names("checks")[-run_count:]
    if not run_names:
        raise SettingsError("The lake has no validation results yet. `aln run` creates them.")
    gx = import_great_expectations()
    from great_expectations.core import ExpectationSuiteValidationResultSchema, RunIdentifier
    from great_expectations.data_context.types.resource_identifiers import (
        ExpectationSuiteIdentifier,
        ValidationResultIdentifier,
    )

    data_context = gx.get_context(mode="ephemeral")
    delete_path(output_directory)
    for site_name in data_context.get_site_names():
        data_context.delete_data_docs_site(site_name)
    site_config = {
        "class_name": "SiteBuilder",
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        "store_backend": {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(output_directory)},
    }
    data_context.add_data_docs_site("checks", site_config)
    for run_name in run_names:
        run_id = RunIdentifier(run_name, datetime.strptime(run_name, VALIDATION_RUN_FORMAT).astimezone())
        for file_name in objects.list_names(f"checks/{run_name}"):
            if not file_name.endswith(".json"):
                continue
            content = objects.read_bytes(f"checks/{run_name}/{file_name}")
            validation = ExpectationSuiteValidationResultSchema().load(json.loads(content or ""))
            validation.meta["run_id"] = run_id
            suite_id = ExpectationSuiteIdentifier(validation.suite_name)
            validation_id = ValidationResultIdentifier(suite_id, run_id, file_name.removesuffix(".json"))
            data_context.validation_results_store.set(validation_id, validation)
            expectations = [result.expectation_config for result in validation.results]
            data_context.suites.add_or_update(gx.ExpectationSuite(validation.suite_name, expectations=expectations))
    data_context.build_data_docs()
    return output_directory / "index.html"
