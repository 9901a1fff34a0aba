# shellcheck shell=bash
# What every run.sh starts with. Source it after setting `root` (the repository), `recipe` (the recipe's folder),
# `about` and `stages` for --help, and any options of its own in `options`.
# It reads the command line, sets up, and leaves: speech, corpus, conf, work, data, gpus, device and jobs.
# The recipe then calls `start`, and builds its stages from `begin`, `queue`, `run_queued` and `launch_queued`.
# shellcheck disable=SC2154,SC2034

# shellcheck source=cmd.sh
. "$root/cmd.sh"

usage="usage: $0 [options]

$about
  --conf FILE       another configuration
  --work DIR        where everything is written (default: work/mini, work/speech or work/full, beside run.sh)
  --stage N         start here: $stages
  --stop-stage N    stop after this stage
  --fetch           only set up, check every path and fetch every model, as on a login node
  --nj N            jobs for each step (default: one a core)
  --gpus N          GPUs to ask the launcher for in training
  --lanes N         steps that run side by side (default: one a core, or one with --gpus; 16 on a cluster)
  --cmd CMD         the launcher and its options (default: see cmd.sh)"
options="${options:-} --speech --corpus --conf --work --stage --stop-stage --nj --gpus --lanes --cmd --fetch"
speech='' corpus='' conf='' work='' stage=0 stop_stage=10 nj='' gpus=0 lanes='' fetch=''
# shellcheck source=utils/parse_options.sh
. "$root/utils/parse_options.sh"

[[ ${nj:-1}${lanes:-1} =~ ^[0-9]+$ && ${nj:-1} -gt 0 && ${lanes:-1} -gt 0 ]] || fail "--nj and --lanes take a number from 1 up"
[ -z "$speech" ] || [ -z "$corpus" ] || fail "give --speech or --corpus, not both"
size=${speech:+speech}${corpus:+full}
: "${conf:=$recipe/conf/${size:-mini}.yaml}" "${work:=$recipe/work/${size:-mini}${model:+-pretrained}}"
data=$work/data

"$root/utils/setup.sh"
# shellcheck source=path.sh
. "$root/path.sh"
export OPENBLAS_NUM_THREADS=1 # a script would spend a third of its start on threads; launchers give jobs their own
PATH=$root/steps:$recipe/local:$PATH

# `start SCRIPT [OPTIONS]` checks the run, and sets `kind` (of audio) and `tiny` (no pretrained SSL model) as it says.
# The lock belongs to descriptor 8, so a second run in the same work folder waits until this one ends.
start() {
  mkdir -p "$work"
  exec 8>>"$work/.lock"
  local lock='import fcntl, sys; fcntl.flock(8, fcntl.LOCK_EX | int(sys.argv[1]) * fcntl.LOCK_NB)' found
  python3 -c "$lock" 1 2>/dev/null || { echo "waiting for another run in $work" >&2 && python3 -c "$lock" 0; }
  found=$("$@" --speech "$speech" --corpus "$corpus" --stage "$stage" --stop-stage "$stop_stage" "$conf" "$work")
  kind=${found% *} tiny=${found#* }
  [ -z "$fetch" ] || { echo "Every path is there and every model is fetched; the run needs no network." && exit 0; }
}

case $cmd in utils/*) cmd=${cmd#utils/} ;; esac # utils is on PATH, wherever the recipe is run from
jobs=(--cmd "$cmd" ${nj:+--nj "$nj"})
device=cpu
[ "$gpus" = 0 ] || device=cuda

# `if begin 2 "front end"` announces a stage, unless it lies outside --stage and --stop-stage.
begin() {
  [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ] && echo "== Stage $1: $2 (at $SECONDS s)" >&2
}

cores=${nj:-$(python3 -c 'from cabintalk.jobs.command import usable_cores; print(usable_cores())')}
case ${cmd%% *} in
  run.py | */run.py) is_local=yes ;;
  *) is_local='' && : "${lanes:=16}" ;;
esac
[ "$gpus" = 0 ] || : "${lanes:=1}"
: "${lanes:=$cores}"

# Independent steps run side by side: each `queue` gives one its own arguments, as many as the others have, and
# `run_queued COMMAND...` runs them.
queued=() queued_each=1
queue() { queued+=("$@") && queued_each=$#; }
run_queued() {
  [ ${#queued[@]} = 0 ] || printf '%s\0' "${queued[@]}" | xargs -0 -n "$queued_each" -P "$lanes" "$@"
  queued=()
}

# The same for steps that launch jobs. On this machine, those that run together share its cores.
launch_queued() {
  local together=$((${#queued[@]} / queued_each))
  [ "$together" -le "$lanes" ] || together=$lanes
  [ -n "$is_local" ] && [ "$together" -gt 0 ] || together=1
  run_queued "$@" --cmd "$cmd" --nj $(((cores + together - 1) / together))
}
