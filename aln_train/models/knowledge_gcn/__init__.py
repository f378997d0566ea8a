"""The GCN as published: trained with a margin loss on user-item pairs."""
