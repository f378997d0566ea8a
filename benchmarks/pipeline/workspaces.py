"""Synthetic workspaces with many campaigns."""

import shutil
from dataclasses import replace
from datetime import timedelta
from itertools import product
from pathlib import Path

from aln_jobs.onboarding.demo.generator import BRANDS_PER_CLUSTER, INTEREST_CLUSTERS, SyntheticDataset
from aln_jobs.onboarding.demo.workspace import write_event_logs, write_workspace

_SEED_RULES = [
    *(
        f"{{service: {service}, action: buy, items: {{{attribute}: {cluster}-{index + 1}}}, days: 90}}"
        for index, cluster in product(range(BRANDS_PER_CLUSTER), INTEREST_CLUSTERS)
        for service, attribute in (("shop", "brand"), ("travel", "chain"))
    ),
    *(f"{{service: books, action: buy, items: {{subject: {cluster}}}, days: 30}}" for cluster in INTEREST_CLUSTERS),
]


def generate_workspace(directory: Path, dataset: SyntheticDataset, campaign_count: int) -> None:
    """Write the dataset's logs, `aln.yaml` and `campaign_count` campaigns."""
    write_workspace(directory, dataset)
    write_campaigns(directory, campaign_count)


def write_campaigns(directory: Path, campaign_count: int) -> None:
    """Replace the workspace's campaigns."""
    shutil.rmtree(directory / "campaigns")
    (directory / "campaigns").mkdir()
    for index, seed_rule in enumerate(_SEED_RULES[:campaign_count]):
        (directory / "campaigns" / f"c{index:02}.yaml").write_text(f"seeds: {seed_rule}\nsize: 5%\nholdout: 10%\n")


def append_day(directory: Path, dataset: SyntheticDataset) -> SyntheticDataset:
    """Write one more day of every service's logs, and return the dataset that includes it."""
    extended_dataset = replace(dataset, end_date=dataset.end_date + timedelta(1))
    write_event_logs(directory, replace(extended_dataset, day_count=1), prefix=f"{dataset.end_date}-")
    return extended_dataset
