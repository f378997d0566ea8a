"""One parser per section of aln.yaml."""
