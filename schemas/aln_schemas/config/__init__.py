"""Models of aln.yaml and of the campaign files.

Field names, their order and their defaults are inputs of stored fingerprints, so they change only with a migration.
"""
