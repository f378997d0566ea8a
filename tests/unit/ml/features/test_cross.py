"""Feature values on a catalog small enough to derive them from the definitions."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.features.cross import CrossFeatureBuilder
from aln_jobs.ml.features.registry import FEATURE_SOURCES, FEATURES
from aln_jobs.ml.features.user import UserFeatures
from tests.support.users import create_users

SERVICE, TEA, GREEN_TEA, SOAP, TEA_BRAND, FEMALE = range(6)
BUY, VIEW, GENDER, BRAND = range(4)
NODES = NodeTable(
    ids=np.arange(6),
    embeddings=np.array([[0, 0], [1, 2], [1, 0], [0, 1], [0, 0], [0, 0]], np.float32),
    user_degree=np.array([0, 3, 2, 2, 0, 2]),
    decayed_conversion_count=np.array([0, 2, 2, 2, 0, 0], np.float32),
    service=np.array([-1, SERVICE, SERVICE, SERVICE, SERVICE, -1]),
    relation=np.array([-1, -1, -1, -1, BRAND, -1]),
    attributes=csr_array((np.ones(2, np.float32), ([TEA, GREEN_TEA], [TEA_BRAND, TEA_BRAND])), (6, 6)),
    is_conversion=np.array([True, False, False, False]),
    horizon_days=4,  # the long half-life is 8 days, and the short one is 1 day
)
SEED_HISTORY = [(FEMALE, GENDER, 0, 0), (TEA, BUY, 1, 1), (GREEN_TEA, BUY, 8, 1)]
# Two seeds, a user who viewed tea, a user who bought soap, and a user without edges.
USERS = create_users(
    embeddings=[[1, 0], [1, 0], [3, 4], [0, 1], [0, 0]],
    histories=[SEED_HISTORY, SEED_HISTORY, [(TEA, VIEW, 8, 0), (SOAP, VIEW, 16, 0)], [(SOAP, BUY, 2, 6)], None],
    bias=[0, 0, 0.5, -1, 0],
)
RULE_SEEDS = SeedSet(USERS.take_rows(np.array([0, 1])), np.array([TEA]))
LIST_SEEDS = SeedSet(USERS.take_rows(np.array([3])))


@pytest.fixture(scope="module")
def builder():
    return CrossFeatureBuilder.from_sample(NODES, USERS)


@pytest.fixture(scope="module")
def batch(builder):
    campaigns = [builder.fit_campaign(seeds) for seeds in (RULE_SEEDS, LIST_SEEDS)]
    return builder.compute_features(UserFeatures(USERS, NODES), campaigns)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("target_affinity", [1, 11, 2, 0]),  # the dot product with tea
        ("seed_item_affinity", [1, 3, 0, 0]),  # with green tea: the target item is removed from the seeds
        ("conversion_logit", [1, 11.5, 1, 0]),
        ("user_bias", [0, 0.5, -1, 0]),
        ("target_events", [0, 2**-1, 0, 0]),
        ("target_events_recent", [0, 2**-8, 0, 0]),
        ("service_activity", [2**-0.125 + 2**-1, 2**-1 + 2**-2, 2**-0.25, 0]),
        ("service_conversions", [2, 0, 1, 0]),
        ("demographic_log_ratio", [np.log((2 + 10) / (0.4 * 2 + 10)), 0, 0, 0]),
        ("target_attribute_overlap", [1 / 301, 1 / 301, 0, 0]),  # the brand is the most frequent node
        ("log_seed_count", [np.log(2)] * 4),
        ("has_target_items", [1] * 4),
        ("spend", [np.log1p(2**-0.5 + 2**-4), 0, np.log1p(6 / 2), 0]),
        ("tenure", np.log1p([8 / 4, 16 / 4, 2 / 4, 0])),
    ],
)
def test_rule_campaign_values(batch, name, expected):
    values = batch.select_pairs(np.array([0, 2, 3, 4]), np.zeros(4, int))
    assert values[name] == pytest.approx(expected, rel=1e-5)


def test_item_overlap_before_standardization(batch):
    green_tea_weight = 2 * (2 - 0.8) / (2 + 10)
    green_tea_term = np.log1p(2**-1) / np.sqrt(1 + 2**-0.125 + 2**-1)
    assert batch.values["item_overlap"][1:, 0] == pytest.approx([np.sqrt(green_tea_weight * green_tea_term), 0, 0, 0])


def test_list_campaign_targets_seed_items(batch):
    values = batch.select_pairs(np.array([2, 3]), np.ones(2, int))
    assert values["target_affinity"].tolist() == values["seed_item_affinity"].tolist() == [4, 1]
    assert values["target_events"].tolist() == values["has_target_items"].tolist() == [0, 0]
    assert values["seed_similarity"][1] > values["seed_similarity"][0]


def test_standardized_features_have_unit_variance_on_reference_users(builder):
    reference_users = builder.population.reference_users
    indices = np.arange(len(reference_users.users))
    batch = builder.compute_features(reference_users, [builder.fit_campaign(RULE_SEEDS)])

    values = batch.select_pairs(indices, np.zeros_like(indices))

    columns = np.array([values[name] for name, feature in FEATURES.items() if feature.is_standardized])
    assert columns.mean(1) == pytest.approx(np.zeros(5), abs=1e-4)
    assert columns.std(1) == pytest.approx(np.ones(5), abs=1e-4)


def test_sources_declare_distinct_float32_features(batch):
    assert sorted(feature.name for source in FEATURE_SOURCES for feature in source.features) == sorted(batch.values)
    assert all(values.dtype == np.float32 for values in batch.values.values())
