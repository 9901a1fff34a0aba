#!/usr/bin/env bash
# CHiME-4: mask-based beamforming in a feedback loop, and ensembles of DNN and DCNN hybrids, for 1, 2 and 6 microphones.
set -euo pipefail

recipe=$(cd "$(dirname "$0")" >/dev/null && pwd)
root=$recipe/../..
about="With no options: synthetic speech and conf/mini.yaml.
  --speech DIR      simulate the tablet from DIR/utterances.tsv and any DIR/lexicon.txt, with conf/speech.yaml
  --corpus DIR      CHiME-4, with conf/full.yaml"
stages="0 corpus, 1 manifests, 2 training audio, 3 GMM, 4 networks, 5 language models,
                    6 dev, 7 eval, 8 results"
# shellcheck source=utils/recipe.sh
. "$root/utils/recipe.sh"
start start_chime4.py

exp=$work/exp decode=$work/decode settings=$work/conf
# `given NAME FILE` prints an option for a file that the configuration may name.
given() { [ ! -e "$settings/$2" ] || echo "$1=$settings/$2"; }
enhance_queued() { launch_queued enhance.py --conf "$settings/enhance.yaml" "$@"; }
# `decode_with MODELS NAME...` decodes those of the set's data directories; several models have spaces between them.
decode_with() {
  local paths=() label=$1
  for model in $1; do paths+=("$exp/$model"); done
  [ ${#paths[@]} = 1 ] || label=ensemble
  for name in "${@:2}"; do queue "$exp/graph" "${paths[@]}" "$at$name" "$out${name}_$label"; done
  launch_queued decode_hybrid.py --conf "$settings/decode.yaml" --device "$device"
}

if begin 0 corpus && [ -z "$corpus" ]; then
  [ -n "$speech" ] || synthesize_english.py "${jobs[@]}" --conf "$settings/speech.yaml" "$work/speech"
  simulate_chime4.py "${jobs[@]}" --conf "$settings/corpus.yaml" "${speech:-$work/speech}" "$work/corpus"
fi

if begin 1 manifests; then
  prepare_chime4.py "${corpus:-$work/corpus}" "$data"
fi

# Set A is train_1ch, single microphones. Sets B and C are two and six microphones, beamformed.
if begin 2 "training audio"; then
  train_mask.py "${jobs[@]}" --gpus "$gpus" --conf "$settings/mask.yaml" --noise "$data/backgrounds" "$data/train_clean" "$exp/irm"
  for name in train_6ch train_2ch dev_6ch; do
    enhance.py "${jobs[@]}" --conf "$settings/enhance.yaml" --irm "$exp/irm" "$data/$name" "$data/${name}_irm"
  done
fi

if begin 3 GMM; then
  lexicon=$(given --lexicon lexicon.txt) lm=$(given --lm lm.arpa)
  train_gmm.py "${jobs[@]}" --conf "$settings/gmm.yaml" ${lexicon:+"$lexicon"} "$data"/train_{6ch_irm,2ch_irm} "$exp/gmm"
  make_graph.py ${lm:+"$lm"} "$exp/gmm" "$exp/graph"
  for name in train_{1ch,2ch_irm,6ch_irm} dev_6ch_irm; do align.py "${jobs[@]}" "$exp/gmm" "$data/$name" "$work/aligned/$name"; done
fi

if begin 4 networks; then
  for pair in dcnn{1..4}:6ch dcnn{5,6}:2ch dnn:6ch; do
    queue --conf "$settings/${pair%:*}.yaml" "$exp/gmm" "$work/aligned/"{train_1ch,"train_${pair#*:}_irm",dev_6ch_irm} "$exp/${pair%:*}"
  done
  launch_queued train_hybrid.py --gpus "$gpus" --weights 0.2,1 # A has each utterance five times
fi

if begin 5 "language models"; then
  texts=("$data/train_clean")
  [ ! -e "$settings/text.txt" ] || texts+=("$settings/text.txt")
  train_lm.py --order 5 "${texts[@]}" "$exp/5gram"
  queue --model=lstm "${texts[@]}" "$exp/forward"
  queue --backward "${texts[@]}" "$exp/backward"
  launch_queued train_lm.py --gpus "$gpus" --conf "$settings/lstm.yaml"
fi

for step in 6:dev 7:eval; do
  set=${step#*:}
  begin "${step%:*}" "$set" || continue
  at=$data/${set}_ out=$decode/${set}_

  # The front ends, each judged by the DNN. Masks come from CGMM alone, and are then refined by a first pass's words.
  fronts=(6ch_{delay-sum,mvdr,gev,gsc,gsc-postfilter} 2ch_gsc-postfilter)
  for name in "${fronts[@]}"; do queue --method "${name#*_}" "$at${name%_*}" "$at$name"; done
  enhance_queued
  decode_with dnn 1ch "${fronts[@]}"
  enhance.py "${jobs[@]}" --conf "$settings/enhance.yaml" --vad "${out}6ch_gsc-postfilter_dnn" "${at}6ch" "${at}6ch_vad"
  decode_with dnn 6ch_vad
  for pass in gsc-postfilter:loop1 loop1:loop2; do # with the ratio mask too
    for track in 6ch 2ch; do queue --vad "$out${track}_${pass%:*}_dnn" "$at$track" "$at${track}_${pass#*:}"; done
    enhance_queued --irm "$exp/irm"
    decode_with dnn {6ch,2ch}"_${pass#*:}"
  done
  decode_with gmm 6ch_loop2

  # The ensembles, and rescoring with weights from dev.
  decode_with "dnn dcnn1 dcnn2 dcnn3 dcnn4" 6ch_{loop2,delay-sum}
  decode_with "dnn dcnn1 dcnn2 dcnn3 dcnn4 dcnn5 dcnn6" 2ch_loop2 1ch
  finals=(6ch_{loop2,delay-sum} 2ch_loop2 1ch)
  for lms in 5gram lstm; do
    for name in "${finals[@]}"; do
      weights=--like=$decode/dev_${name}_$lms
      [ "$set" = eval ] || weights=--tune=$at$name
      queue "$weights" "$out${name}_ensemble" "$out${name}_$lms"
    done
    models=(--lm "$exp/5gram")
    [ $lms = 5gram ] || models+=(--lm="$exp"/{forward,backward})
    run_queued rescore.py "${models[@]}"
  done

  for name in {1ch,2ch_loop{1,2},6ch_{vad,loop{1,2}}}_dnn "${fronts[@]/%/_dnn}" 6ch_loop2_gmm "${finals[@]/%/_ensemble}" "${finals[@]/%/_5gram}"; do
    queue --system "${name//_/ }" "$at${name%%_*}" "$out$name"
  done
  run_queued score_decode.py --set "$set"
  for name in "${finals[@]}"; do
    system=${name%_loop2}
    queue --system "${system/_/-}" "$at${name%%_*}" "$out${name}_lstm"
  done
  run_queued score_decode.py --set "$set" --by environment,kind
done

if begin 8 results; then
  plot_spectrograms.py "$data"/dev_{1ch,6ch_delay-sum,6ch_loop2} "$work/figures"
  collect_results.py --data "$kind" --baseline 6ch-delay-sum "$work"
  make_report.py --baseline 6ch-delay-sum "$work"
fi
