"""The knowledge graph, as pure transforms."""
