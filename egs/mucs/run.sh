#!/usr/bin/env bash
# MUCS 2021: one recogniser for six Indian languages, five ways to tell the language, and what a channel does to them.
set -euo pipefail

recipe=$(cd "$(dirname "$0")" >/dev/null && pwd)
root=$recipe/../..
about="With no options: synthetic speech in six languages and conf/mini.yaml.
  --speech DIR      whatever languages DIR/utterances.tsv has, with conf/speech.yaml
  --corpus DIR      MUCS 2021 subtask 1, with conf/full.yaml
  --hybrids LIST    among tdnn, tdnn_lstm, tdnn_f and monolingual, between commas (default: tdnn)"
stages="0 corpus, 1 manifests, 2 channels and features, 3 recognisers, 4 language models,
                    5 the paper's table, 6 hybrids, 7 channel study, 8 results"
options=--hybrids hybrids=tdnn
# shellcheck source=utils/recipe.sh
. "$root/utils/recipe.sh"
[[ $hybrids, =~ ^((tdnn|tdnn_lstm|tdnn_f|monolingual),)+$ ]] || fail "--hybrids takes tdnn, tdnn_lstm, tdnn_f or monolingual"
start start_mucs.py

exp=$work/exp decode=$work/decode settings=$work/conf
test_sets() { for set in dev eval; do [ ! -d "$data/$set" ] || echo $set; done; }
# `train MODEL:SETTINGS:AUDIO[:INITIAL]...` trains side by side.
train() {
  for plan; do
    IFS=: read -r name own audio initial <<<"$plan"
    dev=dev
    [[ $audio != *latin ]] || dev=dev_latin
    queue --conf "$settings/$own.yaml" "$work/fbank/$audio" "$work/fbank/$dev" "$exp/$name" ${initial:+--init "$exp/$initial"}
  done
  launch_queued train_asr.py --gpus "$gpus"
}
decode_queued() { launch_queued decode.py --conf "$settings/decode.yaml" --device "$device"; }
# `score_words SET SYSTEM...` and `score_languages SET SYSTEM...` score DECODE/SET_SYSTEM.
score_words() {
  for system in "${@:2}"; do queue --system "$system" "$data/$1" "$decode/$1_$system"; done
  run_queued score_decode.py --set "${1/_/-}" --by language --whole mean
}
score_languages() {
  for system in "${@:2}"; do queue --system "$system" "$data/$1" "$decode/$1_$system" "$work/languages/$1_$system"; done
  run_queued score_language.py --set "${1/_/-}" ${by_words:+--train "$data/train"}
}

if begin 0 corpus && [ -z "$corpus" ]; then
  [ -n "$speech" ] || synthesize_indic.py "${jobs[@]}" --conf "$settings/speech.yaml" "$work/speech"
  simulate_mucs.py "${jobs[@]}" --conf "$settings/corpus.yaml" "${speech:-$work/speech}" "$work/corpus"
fi

if begin 1 manifests; then
  prepare_mucs.py "${jobs[@]}" "${corpus:-$work/corpus}" "$data"
fi

if begin 2 "channels and features"; then
  for wave in "train:augment train:denoise dev:swap dev:unseen" "dev:denoise dev_swap:denoise dev_unseen:denoise"; do
    for pair in $wave; do queue "${pair#*:}" "$data/${pair%:*}" "$data/${pair/:/_}"; done
    launch_queued change_channel.py --conf "$settings/channel.yaml"
  done
  for name in train train_augment $(test_sets); do queue "$data/$name" "$data/${name}_latin"; done
  run_queued transliterate.py
  for name in train{_augment,}{,_latin} train_denoise; do queue --conf="$settings/features.yaml" "$data/$name" "$work/fbank/$name"; done
  for name in dev{,_latin}; do queue --speeds=1 "$data/$name" "$work/fbank/$name"; done
  launch_queued make_features.py
fi

if begin 3 recognisers; then
  train B0:B0:train B3:B0:train_latin
  train C1:C1:train:B3 C0:C0:train:B0 B1_frozen:B1_frozen:train:B0
  train B1:B1:train:B1_frozen L0:L0:train:B0 L1:L0:train_latin:B3
fi

if begin 4 "language models"; then
  train_lm.py --per-language --order 5 "$data/train" "$exp/5gram"
  for model in B0 C1; do queue --like "$exp/$model" "$data/train" "$exp/lstm_$model"; done # their pieces differ
  launch_queued train_lm.py --per-language --gpus "$gpus" --conf "$settings/lstm.yaml"
fi

if begin 5 "the paper's table"; then
  for set in $(test_sets); do
    at=$decode/${set}_
    for system in B1 B0 C0 C1 L0 L1; do queue "$exp/$system" "$data/$set" "$at$system"; done
    queue "$exp/B3" "$data/$set" "${at}latin_B3-transliterated"
    decode_queued
    queue --language-nbest=20 --lm="$exp/lstm_B0" "$exp/B1" "$data/$set" "${at}B1-20best"
    decode_queued
    for pair in B1:B0 B0:B0 C0:B0 C1:C1; do queue --lm="$exp/lstm_${pair#*:}" "$exp/${pair%:*}" "$data/$set" "$at${pair%:*}+lstm"; done
    decode_queued
    transliterate.py "${at}latin_B3-transliterated" "${at}B3"
    for system in B0 B1 C0 C1; do
      weights=--like=$decode/dev_$system+lstm+5gram
      [ "$set" = eval ] || weights=--tune=$data/dev
      queue "$weights" "$at$system+lstm" "$at$system+lstm+5gram"
    done
    run_queued rescore.py --lm "$exp/5gram"
    score_words "$set" {B0,B1,C0,C1}{,+lstm,+lstm+5gram} B1-20best B3
    score_decode.py --system B3-transliterated --set "$set" --by language --whole mean "$data/${set}_latin" "${at}latin_B3-transliterated"
    score_languages "$set" B0 B1 B1-20best B3 C0 C1 L0 L1
  done
fi

if begin 6 hybrids; then
  # `hybrid SUFFIX DATA NETWORK...`: a GMM and networks on DATA, in which SET stands for each set's name.
  hybrid() {
    local gmm=$exp/gmm$1 graph=$exp/graph$1 aligned=$work/aligned/
    train_gmm.py "${jobs[@]}" --conf "$settings/gmm.yaml" "$data/${2/SET/train}" "$gmm"
    make_graph.py "$gmm" "$graph"
    for set in train dev; do queue "$gmm" "$data/${2/SET/$set}" "$aligned$set$1"; done
    launch_queued align.py
    for name in "${@:3}"; do queue --conf "$settings/$name.yaml" "$gmm" "$aligned"{train,dev}"$1" "$exp/$name$1"; done
    launch_queued train_hybrid.py --gpus "$gpus"
    for set in $(test_sets); do
      for name in gmm "${@:3}"; do
        [ ! -d "$data/${2/SET/$set}" ] || queue "$graph" "$exp/$name$1" "$data/${2/SET/$set}" "$decode/${set}_$name$1"
      done
    done
    launch_queued decode_hybrid.py --conf "$settings/decode_hybrid.yaml" --device "$device"
  }
  wanted=${hybrids//,/ }
  read -ra networks <<<"gmm ${wanted//monolingual/}"
  hybrid "" SET "${networks[@]:1}"
  for set in $(test_sets); do score_words "$set" "${networks[@]}" && by_words=yes score_languages "$set" "${networks[@]}"; done
  if [[ $hybrids = *monolingual* ]]; then # these are told each turn's language
    for folder in "$data"/train/languages/*; do hybrid "-${folder##*/}" "SET/languages/${folder##*/}" tdnn; done
    for set in $(test_sets); do
      [ -d "$data/$set/languages" ] || continue
      parts=()
      for folder in "$data/$set"/languages/*; do parts+=("$decode/${set}_tdnn-${folder##*/}"); done
      join_decodes.py "${parts[@]}" "$decode/${set}_tdnn-monolingual"
      score_words "$set" tdnn-monolingual
    done
  fi
fi

if begin 7 "channel study"; then
  train B0+augmented:augmented:train_augment:B0 B3+augmented:augmented:train_augment_latin:B3 \
    B0+denoised:denoised:train_denoise:B0 C0+denoised:denoised:train_denoise:C0
  train C0+augmented:C0:train_augment:B0+augmented \
    L0+augmented:L0:train_augment:B0+augmented L1+augmented:L0:train_augment_latin:B3+augmented
  for set in dev dev_swap dev_unseen; do
    systems=({B0,C0,L0,L1}{,+augmented})
    for system in "${systems[@]}"; do queue "$exp/$system" "$data/$set" "$decode/${set}_$system"; done
    for system in {B0,C0}+denoised; do queue "$exp/$system" "$data/${set}_denoise" "$decode/${set}_$system"; done
    decode_queued
    score_languages $set "${systems[@]}" {B0,C0}+denoised
    score_words $set {B0,C0}{,+augmented,+denoised}
  done
fi

if begin 8 results; then
  shown=(--baseline B0 --paper "$recipe/conf/paper.yaml")
  collect_results.py --data "$kind" "${shown[@]}" "$work"
  plot_confusions.py "$work" "$work/figures"
  make_report.py "${shown[@]}" "$work"
fi
