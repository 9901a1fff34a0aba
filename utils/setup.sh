#!/usr/bin/env bash
# Install the environment in .venv, once. With CABINTALK_ENV set, only check that environment.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." >/dev/null && pwd)
env=$root/.venv

case ${1:-} in
  -h | --help) sed -n '2s/^# //p' "$0" && exit 0 ;;
esac

if [ -n "${CABINTALK_ENV:-}" ]; then
  "$CABINTALK_ENV/bin/python3" -I -c 'import cabintalk' 2>/dev/null && exit 0
  echo "setup.sh: error: CABINTALK_ENV=$CABINTALK_ENV is not an environment with cabintalk in it. Install it with" >&2
  echo "  '$CABINTALK_ENV/bin/python3' -m pip install -e '${root}[simulate,recipes]'" >&2
  exit 1
fi

# The path counts too: an environment stops working when its folder moves.
# `cabintalk init` leaves no pyproject.toml, and an environment that only lacks what requirements.txt lists.
lists=("$root/requirements.lock" "$root/pyproject.toml")
[ -f "${lists[1]}" ] || lists=("$root/requirements.txt")
wanted="$root: $(cat "${lists[@]}" | cksum)"
[ "$(cat "$env/installed" 2>/dev/null)" = "$wanted" ] && exit 0

python=
for candidate in "$env/bin/python3" python3 python3.11 python3.12 python3.13; do
  if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    python=$("$candidate" -c 'import sys; print(sys._base_executable)')
    break
  fi
done
[ -n "$python" ] || { echo "setup.sh: error: install Python 3.11 or later and put it on PATH" >&2 && exit 1; }

# The lock belongs to descriptor 9, so it lasts until this script ends. macOS has no flock command.
exec 9>"$env.lock"
"$python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
[ "$(cat "$env/installed" 2>/dev/null)" = "$wanted" ] && exit 0

if [ -f "$root/pyproject.toml" ]; then
  echo "setup.sh: installing into $env. This downloads about 0.6 GB, or about 3 GB where pip picks torch's CUDA build." >&2
  grep -qsF "$root: " "$env/installed" || "$python" -m venv --clear "$env"
  packages=(--constraint "${lists[0]}" --editable "${root}[simulate,onnx,recipes,dev]")
else
  echo "setup.sh: installing the simulator and ONNX tools into $env. This downloads about 0.1 GB." >&2
  packages=(--requirement "${lists[0]}")
fi
if ! "$env/bin/python3" -m pip install "${packages[@]}" >"$env/setup.log" 2>&1; then
  tail -n 20 "$env/setup.log" >&2
  echo "setup.sh: error: pip failed; its whole output is in $env/setup.log" >&2
  exit 1
fi
[ ! -d "$root/cabintalk" ] || "$env/bin/python3" -m compileall -q "$root/cabintalk" # pip leaves that to each start
echo "$wanted" >"$env/installed"
