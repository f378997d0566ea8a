"""The embedding models, one package each, and their registry."""
