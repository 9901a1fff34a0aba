# shellcheck shell=bash
# Source this to use the scripts: it activates the environment that utils/setup.sh made,
# or the one that CABINTALK_ENV names.
CABINTALK_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")" >/dev/null && pwd)
export CABINTALK_ROOT
export PATH="${CABINTALK_ENV:-$CABINTALK_ROOT/.venv}/bin:$CABINTALK_ROOT/utils:$PATH"
export PYTHONUTF8=1
