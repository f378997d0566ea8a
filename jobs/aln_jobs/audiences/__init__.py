"""Seeds, eligibility and top-k selection in Spark."""
