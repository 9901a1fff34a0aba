#!/usr/bin/env bash
# ICMC-ASR Track I: from four far microphones and who spoke when, to an error rate.
set -euo pipefail
root=$(cd "$(dirname "$0")" >/dev/null && pwd)
recipe=$root
about="With no options: a small synthetic Mandarin corpus and conf/mini.yaml.
  --speech DIR      simulate cabins from the real speech in DIR/utterances.tsv, with conf/speech.yaml
  --corpus DIR      ICMC-ASR or AISHELL-5, with conf/full.yaml
  --model MODEL     train nothing: score the seat microphone against GSS with this model, such as whisper-base
  --sessions N      use only the first N sessions of each split"
stages="0 corpus, 1 manifests, 2 front end, 3 features, 4 baseline"
options="--model --sessions" model='' sessions=''
# shellcheck source=utils/recipe.sh
. "$root/utils/recipe.sh"

kind=$(start_run.py --model "$model" "${start[@]}")

# Data directories are named SPLIT_AUDIO. The recogniser trains on three kinds of audio; iva is only decoded.
trained_on=(train_near train_seat-mic train_gss)
decoded=({dev,eval_track1}_{near,seat-mic,iva,gss})
[ -z "$model" ] || trained_on=() decoded=({dev,eval_track1}_{seat-mic,gss})

if begin 0 corpus && [ -z "$corpus" ]; then
  [ -n "$speech" ] || synthesize_speech.py "${jobs[@]}" --conf "$work/conf/speech.yaml" "$work/speech"
  simulate_corpus.py "${jobs[@]}" --conf "$work/conf/corpus.yaml" "${speech:-$work/speech}" "$work/corpus"
fi

if begin 1 manifests; then
  # A damaged training session is listed and left out. One in a test set stops the run, as it would change the score.
  prepare_icmc.py "${corpus:-$work/corpus}" "$data" ${sessions:+--sessions "$sessions"} --skip-bad train noise
fi

if begin 2 "front end"; then
  [ -d "$data" ] || fail "$data is missing; start from an earlier --stage"
  for name in ${trained_on[@]+"${trained_on[@]}"} "${decoded[@]}"; do
    far=$data/${name%_*}_far method=${name##*_}
    if [ -d "$far" ] && [ "$method" != near ]; then
      enhance.py "${jobs[@]}" --conf "$work/conf/enhance.yaml" --method "$method" "$far" "$data/$name"
    fi
  done
fi

if [ -z "$model" ] && begin 3 features; then
  for name in "${trained_on[@]}"; do
    make_features.py "${jobs[@]}" --conf "$work/conf/features.yaml" "$data/$name" "$work/fbank/$name"
  done
  make_features.py "${jobs[@]}" "$data/dev_gss" "$work/fbank/dev_gss"
fi

if begin 4 recogniser; then
  [ -n "$model" ] || train_asr.py "${jobs[@]}" --gpus "$gpus" --conf "$work/conf/asr.yaml" \
    "$work"/fbank/train_{near,seat-mic,gss} "$work/fbank/dev_gss" "$work/exp/baseline"
  for name in "${decoded[@]}"; do
    split=${name%_*} audio=${name##*_} out=$work/decode/$name
    [ -d "$data/${split}_far" ] || continue
    [ -d "$data/$name" ] || [ "$audio" != near ] || continue
    decode.py "${jobs[@]}" --conf "$work/conf/decode.yaml" "${model:-$work/exp/baseline}" "$data/$name" "$out"
    score_decode.py --system "${audio/near/headset}" --set "${split%_track1}" "$data/$name" "$out"
    [ "$name" != eval_track1_gss ] || write_submission.py "$out" "$work/submission/track1"
  done
  collect_results.py --data "$kind" --baseline seat-mic "$work"
fi
