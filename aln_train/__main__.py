from aln_train.cli import main

main()
