#!/usr/bin/env bash
# ICMC-ASR: from a car's four far microphones to who said what, with the turns given (Track I) and found (Track II).
set -euo pipefail
root=$(cd "$(dirname "$0")" >/dev/null && pwd)
recipe=$root
about="With no options: a small synthetic Mandarin corpus and conf/mini.yaml.
  --speech DIR      simulate cabins from the real speech in DIR/utterances.tsv, with conf/speech.yaml
  --corpus DIR      ICMC-ASR or AISHELL-5, with conf/full.yaml
  --model MODEL     train nothing: score the seat microphone against GSS with this model, such as whisper-base
  --sessions N      use only the first N sessions of each split"
stages="0 corpus, 1 manifests, 2 front end, 3 noise and features, 4 baseline, 5 pseudo-labels,
                    6 Accent-ASR, 7 fusion, 8 diarization, 9 Track II, 10 report"
options="--model --sessions" model='' sessions=''
# shellcheck source=utils/recipe.sh
. "$root/utils/recipe.sh"

start start_run.py --model "$model"

# Data directories are named SPLIT_AUDIO. The baseline trains on three kinds of audio; iva is only decoded.
trained_on=(train_gss train_seat-mic train_near)
decoded=({dev,eval_track1}_{near,seat-mic,iva,gss})
[ -z "$model" ] || trained_on=() decoded=({dev,eval_track1}_{seat-mic,gss})
exp=$work/exp decode=$work/decode settings=$work/conf

# Those of the named splits that the corpus has.
present() { for split; do [ ! -d "$data/${split}_far" ] || echo "$split"; done; }
enhance_queued() { launch_queued enhance.py --conf "$settings/enhance.yaml"; }
decode_queued() { launch_queued decode.py --conf "$settings/decode.yaml"; }

if begin 0 corpus && [ -z "$corpus" ]; then
  [ -n "$speech" ] || synthesize_speech.py "${jobs[@]}" --conf "$settings/speech.yaml" "$work/speech"
  simulate_corpus.py "${jobs[@]}" --conf "$settings/corpus.yaml" "${speech:-$work/speech}" "$work/corpus"
fi

if begin 1 manifests; then
  # A damaged training session is listed and left out. One in a test set stops the run, as it would change the score.
  prepare_icmc.py "${corpus:-$work/corpus}" "$data" ${sessions:+--sessions "$sessions"} --skip-bad train noise
fi

if begin 2 "front end"; then
  [ -d "$data" ] || fail "$data is missing; start from an earlier --stage"
  for name in ${trained_on[@]+"${trained_on[@]}"} "${decoded[@]}"; do
    far=$data/${name%_*}_far method=${name##*_}
    [ ! -d "$far" ] || [ "$method" = near ] || queue --method "$method" "$far" "$data/$name"
  done
  enhance_queued
fi

if [ -z "$model" ] && begin 3 "noise and features"; then
  if [ -d "$data/noise" ] && [ -f "$settings/noise.yaml" ]; then
    add_noise.py "${jobs[@]}" --conf "$settings/noise.yaml" "$data/train_far" "$data/noise" "$data/train_noisy_far"
    enhance.py "${jobs[@]}" --conf "$settings/enhance.yaml" --method gss "$data/train_noisy_far" "$data/train_noisy"
    trained_on+=(train_noisy)
  fi
  for name in "${trained_on[@]}"; do queue --conf="$settings/features.yaml" "$data/$name" "$work/fbank/$name"; done
  queue --speeds=1 "$data/dev_gss" "$work/fbank/dev_gss"
  launch_queued make_features.py
fi

if begin 4 baseline; then
  [ -n "$model" ] || train_asr.py "${jobs[@]}" --gpus "$gpus" --conf "$settings/asr.yaml" \
    "$work"/fbank/train_{near,seat-mic,gss} "$work/fbank/dev_gss" "$exp/baseline"
  for name in "${decoded[@]}"; do
    [ ! -d "$data/$name" ] || queue "${model:-$exp/baseline}" "$data/$name" "$decode/$name"
  done
  decode_queued
  for name in "${decoded[@]}"; do
    split=${name%_*} audio=${name##*_}
    [ "$audio" != iva ] || audio=iva,M0 # AEC, AuxIVA and a plain model are the challenge's baseline
    [ ! -d "$data/$name" ] || queue --system "${audio/near/headset}" --set "${split%_track1}" "$data/$name" "$decode/$name"
  done
  run_queued score_decode.py
fi

# What the later models learn from, and how often an epoch shows each.
supervised=("$work"/fbank/train_{gss,near}) weights=1,0.3
[ ! -d "$work/fbank/train_noisy" ] || [ ! -f "$settings/noise.yaml" ] || supervised+=("$work/fbank/train_noisy") weights+=,0.3
# `tiny_ssl` trains the small SSL model of a run that downloads none.
tiny_ssl() { [ -z "$tiny" ] || adapt_ssl.py "${jobs[@]}" --gpus "$gpus" --conf "$settings/tiny_ssl.yaml" "$data/train_gss" "$exp/ssl"; }

labels=$work/pseudo_labelled.txt # the feature folders that stage 5 hands on
[ -f "$settings/pseudo.yaml" ] || rm -f "$labels"
if [ -z "$model" ] && [ -f "$settings/pseudo.yaml" ] && begin 5 pseudo-labels; then
  pools=()
  found=$(import_unlabelled.py "${jobs[@]}" --conf "$settings/unlabelled.yaml" "$data/unlabelled")
  [ -z "$found" ] || while IFS= read -r pool; do pools+=("$pool"); done <<<"$found"
  if [ -d "$data/unlabelled_far" ]; then # cabins without annotations
    diarize.py "${jobs[@]}" --method clustering "$data/unlabelled_far" "$data/unlabelled_found"
    enhance.py "${jobs[@]}" --conf "$settings/enhance.yaml" --method gss "$data/unlabelled_found" "$data/unlabelled_gss"
    pools+=("$data/unlabelled_gss")
  fi
  if [ ${#pools[@]} = 0 ]; then
    echo "No unlabelled audio is named under \`unlabelled\` in $conf, so this stage is skipped." >&2
    rm -f "$labels"
  else
    tiny_ssl
    given=(--gpus "$gpus" --init "$exp/baseline" --dev "$data/dev_gss" "${supervised[@]/#/--train=}")
    [ ! -d "$data/eval_track1_gss" ] || given+=(--eval "$data/eval_track1_gss")
    [ -z "$tiny" ] || given+=(--ssl "$exp/ssl")
    if [ -f "$settings/adaptive_ssl.yaml" ]; then
      adapt_ssl.py "${jobs[@]}" --gpus "$gpus" --conf "$settings/adaptive_ssl.yaml" "$data/train_gss" "$exp/adaptive_ssl"
      given+=(--ssl "$exp/adaptive_ssl")
    fi
    found=$(pseudo_label.py "${jobs[@]}" --conf "$settings/pseudo.yaml" "${given[@]}" "${pools[@]}" "$work/pseudo")
    echo "$found" >"$labels"
  fi
fi

if [ -z "$model" ] && begin 6 Accent-ASR; then
  train_speaker.py "${jobs[@]}" --gpus "$gpus" --conf "$settings/accent_speaker.yaml" "$data/train_gss" "$exp/accent_speaker"
  given=(--gpus "$gpus" --speaker "$exp/accent_speaker")
  [ ! -f "$speech/lexicon.txt" ] || given+=(--lexicon "$speech/lexicon.txt")
  sources=("${supervised[@]}")
  [ ! -f "$labels" ] || while IFS= read -r name; do
    sources+=("$work/pseudo/features/${name##*/}") weights+=,1
  done <"$labels"
  for wave in "M2:baseline M1:baseline transducer:baseline" "M3:M2 M5:M2 M4:M1"; do # each with what it starts from
    for pair in $wave; do
      queue --conf "$settings/${pair%:*}.yaml" --init "$exp/${pair#*:}" \
        "${sources[@]}" "$work/fbank/dev_gss" "$exp/${pair%:*}"
    done
    launch_queued train_asr.py "${given[@]}" --weights "$weights"
  done
  for split in $(present dev eval_track1); do
    for system in M{1..5} transducer; do queue "$exp/$system" "$data/${split}_gss" "$decode/${split}_$system"; done
    decode_queued
    for system in M{1..5} transducer; do queue --system "$system" "$data/${split}_gss" "$decode/${split}_$system"; done
    run_queued score_decode.py --set "${split%_track1}"
  done
fi

if [ -z "$model" ] && begin 7 fusion; then
  fusion=(--tune "$data/dev_gss")
  for split in $(present dev eval_track1); do
    fuse.py "${fusion[@]}" "$decode/${split}_M"{1..6}
    score_decode.py --system M6 --set "${split%_track1}" "$data/${split}_gss" "$decode/${split}_M6"
    fusion=(--like "$decode/dev_M6")
  done
fi

if [ -z "$model" ] && begin 8 diarization; then
  tiny_ssl
  for system in xvector ivector; do queue --conf "$settings/$system.yaml" "$data/train_gss" "$exp/$system"; done
  launch_queued train_speaker.py --gpus "$gpus" ${tiny:+--ssl "$exp/ssl"}
  train_diarizer.py "${jobs[@]}" --gpus "$gpus" --conf "$settings/ts_vad.yaml" --speaker="$exp/"{ivector,xvector} \
    "$data/train_far" "$data/dev_far" "$exp/ts_vad"
  for split in $(present dev eval_track2); do
    far=$data/${split}_far found=$work/diarization/$split
    for method in iva ts-vad clustering; do queue --method $method "$far" "${found}_$method"; done
    launch_queued diarize.py --conf "$settings/diarize.yaml" --model "$exp/ts_vad"
    for method in iva ts-vad clustering; do queue --system "${method/iva/M0}" "$far" "${found}_$method"; done
    run_queued score_sessions.py --set "${split%_track2}"
  done
fi

if [ -z "$model" ] && begin 9 "Track II"; then
  for split in $(present dev eval_track2); do
    far=$data/${split}_far found=${split}_found
    queue --method iva "$work/diarization/${split}_iva" "$data/${found}_iva"
    queue --method gss "$work/diarization/${split}_ts-vad" "$data/${found}_gss"
    # The true turns, if there are any, only show what diarization costs. Dev's went through stage 7.
    names=("$found")
    [ "$split" = dev ] || { names+=("$split") && queue --method gss "$far" "$data/${split}_gss"; }
    enhance_queued
    queue "$exp/baseline" "$data/${found}_iva" "$decode/${found}_M0"
    for name in "${names[@]}"; do
      for system in M{1..5}; do queue "$exp/$system" "$data/${name}_gss" "$decode/${name}_$system"; done
    done
    decode_queued
    for name in "${names[@]}"; do queue "$decode/${name}_M"{1..6}; done
    run_queued fuse.py --like "$decode/dev_M6"
    score=(score_sessions.py --set "${split%_track2}" "$far")
    "${score[@]}" "$decode/${found}_M0" --system M0
    "${score[@]}" "$decode/${found}_M6" --system M6 --given "$decode/${split}_M6"
  done
fi

if [ "$stop_stage" -ge 4 ]; then # the results so far, wherever the run stops
  best=$decode/eval_track1_M6
  [ -d "$best" ] || best=$decode/eval_track1_gss
  [ ! -d "$best" ] || write_submission.py "$best" "$work/submission/track1"
  best=$decode/eval_track2_found_M6
  [ ! -d "$best" ] || write_submission.py --track 2 "$best" "$work/submission/track2"
  shown=(--baseline={M6-given-turns,clustering,M6,seat-mic} --paper "$root/conf/paper.yaml")
  collect_results.py --data "$kind" "${shown[@]}" "$work"
  if begin 10 report; then make_report.py "${shown[@]}" "$work"; fi
fi
