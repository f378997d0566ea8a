#!/usr/bin/env bash
# The trainer's tests and benchmarks on a GPU host, from a checkout that need not be installed.
# Needs the dependencies of the `train` extra and pytest, and no Java.
# Usage: benchmarks/gpu.sh [DIRECTORY OF LINK PREDICTION DATASETS]
set -euo pipefail
data_directory=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD:$PWD/schemas${PYTHONPATH:+:$PYTHONPATH}"
python -m pytest tests/unit/train --confcutdir=tests/unit/train -q
python -m benchmarks.trainer.gpu
python -m benchmarks.trainer.layer --device cuda --cores 2
[ -z "$data_directory" ] || python -m benchmarks.trainer.link_prediction "$data_directory"
