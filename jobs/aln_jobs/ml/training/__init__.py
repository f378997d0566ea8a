"""Model selection, the trainer process, and ranker training."""
