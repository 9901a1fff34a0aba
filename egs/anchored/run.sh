#!/usr/bin/env bash
# Anchored recognition: a streaming transducer that transcribes only whoever said the wake word.
set -euo pipefail

recipe=$(cd "$(dirname "$0")" >/dev/null && pwd)
root=$recipe/../..
about="With no options: synthetic requests and conf/mini.yaml.
  --speech DIR      mixtures of the real speech in DIR/utterances.tsv, with conf/speech.yaml
  --corpus DIR      LibriSpeech, with conf/full.yaml"
stages="0 corpus, 1 manifests, 2 features and mixtures, 3 transducer, 4 six systems,
                    5 dev, 6 eval, 7 results"
# shellcheck source=utils/recipe.sh
. "$root/utils/recipe.sh"
start start_anchored.py

systems=(bias+gate+fr bias+gate+vic bias+gate bias gate baseline) # the slowest first
exp=$work/exp decode=$work/decode settings=$work/conf features=("$work"/fbank/{train,dev})

if begin 0 corpus && [ -z "$corpus" ]; then
  [ -n "$speech" ] || synthesize_english.py "${jobs[@]}" --conf "$settings/speech.yaml" "$work/speech"
  simulate_librispeech.py "${jobs[@]}" "${speech:-$work/speech}" "$work/corpus"
fi

if begin 1 manifests; then
  prepare_librispeech.py "${corpus:-$work/corpus}" "$data"
fi

if begin 2 "features and mixtures"; then
  queue --conf="$settings/features.yaml" "$data/train" "$work/fbank/train"
  queue --speeds=1 "$data/dev" "$work/fbank/dev"
  launch_queued make_features.py
  for set in dev eval; do
    mix=(mix_talkers.py "${jobs[@]}" --conf "$settings/mixtures.yaml" "$data/$set")
    "${mix[@]}" "$data/${set}_mixed"
    "${mix[@]}" "$data/${set}_clean" --snr clean
    "${mix[@]}" "$data/${set}_swap" --snr 0 --both
  done
fi

if begin 3 transducer; then
  train=(train_asr.py "${jobs[@]}" --gpus "$gpus" "${features[@]}")
  "${train[@]}" "$exp/warm_up" --conf "$settings/warm_up.yaml"
  "${train[@]}" "$exp/transducer" --conf "$settings/transducer.yaml" --init "$exp/warm_up"
fi

if begin 4 "six systems"; then
  for system in "${systems[@]}"; do queue --conf "$settings/$system.yaml" "${features[@]}" "$exp/$system"; done
  launch_queued train_asr.py --gpus "$gpus" --init "$exp/transducer"
fi

for step in 5:dev 6:eval; do
  set=${step#*:}
  begin "${step%:*}" "$set" || continue
  for system in "${systems[@]}"; do
    for part in mixed clean swap; do queue "$exp/$system" "$data/${set}_$part" "$decode/${set}_${part}_$system"; done
  done
  launch_queued decode.py --conf "$settings/decode.yaml" --device "$device"
  for system in "${systems[@]}"; do
    queue --system "$system" --by snr,shift --whole pooled "$data/${set}_mixed" "$decode/${set}_mixed_$system"
    queue --system "$system" --by snr --whole none "$data/${set}_clean" "$decode/${set}_clean_$system"
  done
  run_queued score_decode.py --set "$set"
  for system in "${systems[@]}"; do queue --system "$system" "$data/${set}_swap" "$decode/${set}_swap_$system"; done
  run_queued score_swaps.py --set "$set-swap"
done

if begin 7 results; then
  plot_anchors.py "$exp/bias+gate" "$data/dev_swap" "$work/figures"
  collect_results.py --data "$kind" --baseline baseline "$work"
  make_report.py --baseline baseline "$work"
fi
