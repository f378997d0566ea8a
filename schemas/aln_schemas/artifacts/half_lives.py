"""Half-lives of the time decays in the temporal GCN and in the ranker's features.

The unit is the prediction horizon, so the windows adapt to the data. Stored models and rankers depend on these values.
"""

SHORT_HALF_LIFE = 0.25
LONG_HALF_LIFE = 2.0
ACTIVITY_HALF_LIVES = (0.125, 0.5, 2.0)
