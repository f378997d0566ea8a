"""Declarations shared by the jobs and the trainer: configuration models, tables and artifact formats."""
