"""The `aln` command: parses options, calls `aln_jobs.api.Client` and prints the result."""
