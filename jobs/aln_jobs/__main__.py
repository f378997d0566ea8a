"""`aln` as a file, which is what spark-submit takes."""

from aln_jobs.cli.main import main

main()
