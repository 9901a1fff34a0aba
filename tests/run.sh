#!/usr/bin/env bash
# Set up if needed, then lint, types and tests. Arguments go to pytest; --slow adds the whole-recipe tests.
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
  -h | --help) sed -n '2s/^# //p' tests/run.sh && exit 0 ;;
esac

utils/setup.sh
. ./path.sh

ruff check .
ruff format --check .
lint-imports --no-cache
mypy
shellcheck --external-sources ./*.sh utils/*.sh egs/*/run.sh tests/*.sh .ci/run
pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder "$@"
