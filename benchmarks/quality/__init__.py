"""The study of audience quality on public data. docs/study.md has its method and results."""
