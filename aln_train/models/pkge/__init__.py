"""PKGE: TransE embeddings, pretrained on the whole graph. Both GCNs start from them."""
