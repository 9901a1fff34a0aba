# shellcheck shell=bash
# What every run.sh starts with. Source it after setting `root` (the repository), `recipe` (the recipe's folder),
# `about` and `stages` for --help, and any options of its own in `options`.
# It reads the command line, sets up, and leaves: speech, corpus, conf, work, data, gpus, device, jobs and start.
# shellcheck disable=SC2154,SC2034

# shellcheck source=cmd.sh
. "$root/cmd.sh"

usage="usage: $0 [options]

$about
  --conf FILE       another configuration
  --work DIR        where everything is written (default: work/mini, work/speech or work/full, beside run.sh)
  --stage N         start here: $stages
  --stop-stage N    stop after this stage
  --nj N            jobs for each step (default: one a core)
  --gpus N          GPUs to ask the launcher for in training
  --lanes N         models that train side by side (default: one a core; one with --gpus; all on a cluster)
  --cmd CMD         the launcher and its options (default: see cmd.sh)"
options="${options:-} --speech --corpus --conf --work --stage --stop-stage --nj --gpus --lanes --cmd"
speech='' corpus='' conf='' work='' stage=0 stop_stage=10 nj='' gpus=0 lanes=''
# shellcheck source=utils/parse_options.sh
. "$root/utils/parse_options.sh"

[ -z "$speech" ] || [ -z "$corpus" ] || fail "give --speech or --corpus, not both"
size=${speech:+speech}${corpus:+full}
: "${conf:=$recipe/conf/${size:-mini}.yaml}" "${work:=$recipe/work/${size:-mini}${model:+-pretrained}}"
data=$work/data

"$root/utils/setup.sh"
# shellcheck source=path.sh
. "$root/path.sh"
PATH=$root/steps:$recipe/local:$PATH

start=(--speech "$speech" --corpus "$corpus" --stage "$stage" --stop-stage "$stop_stage" "$conf" "$work")
jobs=(--cmd "$cmd" ${nj:+--nj "$nj"})
device=cpu
[ "$gpus" = 0 ] || device=cuda

# `if begin 2 "front end"` announces a stage, unless it lies outside --stage and --stop-stage.
begin() {
  [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ] && echo "== Stage $1: $2 (at $SECONDS s)" >&2
}

# Independent steps run side by side: each `queue` gives one its own arguments, as many as the others have, and
# `run_queued COMMAND...` runs them.
queued=()
queue() { queued+=("$@") && queued_each=$#; }
run_queued() {
  [ ${#queued[@]} = 0 ] || printf '%s\0' "${queued[@]}" | xargs -0 -n "$queued_each" -P "$lanes" "$@"
  queued=()
}

# Lanes on this machine share its cores, so each takes one.
lane_jobs=("${jobs[@]}")
case ${cmd%% *} in
  run.py | */run.py)
    [ "$gpus" = 0 ] || : "${lanes:=1}"
    : "${lanes:=${nj:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}}"
    [ "$lanes" = 1 ] || lane_jobs=(--cmd "$cmd" --nj 1)
    ;;
  *) : "${lanes:=64}" ;;
esac
