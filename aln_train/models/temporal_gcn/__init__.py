"""The temporal GCN: trained at past cutoffs to predict which users convert next."""
