"""A campaign-independent model of how many new items a user converts on within one horizon."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xgboost

from aln_jobs.ml.features.user import UserFeatures

_MIN_WARM_USER_COUNT = 100
_LABEL_CAP_QUANTILE = 0.999
_LABEL_OFFSET = 1e-3
_FALLBACK_OFFSET = 0.1
_BOOSTER_PARAMETERS = {"objective": "count:poisson", "max_depth": 3, "eta": 0.2, "min_child_weight": 40}
_BOOSTING_ROUNDS = 50


@dataclass(frozen=True)
class PropensityModel:
    """A Poisson regression on activity features. `booster` is None if the history is too short to fit one."""

    booster: xgboost.Booster | None

    @classmethod
    def from_histories(cls, rewound_users: UserFeatures, current_users: UserFeatures) -> Self:
        """Fit the model on the same users as of one horizon ago and as of now."""
        is_warm = rewound_users.users.is_warm
        if is_warm.sum() < _MIN_WARM_USER_COUNT:
            return cls(None)
        new_item_counts = current_users.conversions.sum(axis=1) - rewound_users.conversions.sum(axis=1)
        labels = new_item_counts[is_warm].clip(0, np.quantile(new_item_counts, _LABEL_CAP_QUANTILE) + 1) + _LABEL_OFFSET
        matrix = xgboost.DMatrix(rewound_users.activity[is_warm], labels)
        return cls(xgboost.train(_BOOSTER_PARAMETERS, matrix, _BOOSTING_ROUNDS))

    @property
    def is_fitted(self) -> bool:
        """Whether enough users had events one horizon ago."""
        return self.booster is not None

    def predict_conversions(self, users: UserFeatures) -> np.ndarray:
        """Return each user's expected conversions. Without a booster, the decayed item count is the proxy."""
        if self.booster is None:
            return users.decayed_item_count + _FALLBACK_OFFSET
        return self.booster.inplace_predict(users.activity)
