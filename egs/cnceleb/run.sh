#!/usr/bin/env bash
# Speaker verification on CN-Celeb: five systems, a sixth that the paper tried, and their fusion.
set -euo pipefail
recipe=$(cd "$(dirname "$0")" >/dev/null && pwd)
root=$recipe/../..
about="With no options: a small synthetic corpus and conf/mini.yaml.
  --speech DIR      the real speech in DIR/utterances.tsv, with conf/speech.yaml
  --corpus DIR      the folder that holds CN-Celeb_flac and CN-Celeb2_flac, with conf/full.yaml"
stages="0 corpus, 1 manifests, 2 training, 3 embeddings, 4 trials, 5 fusion, 6 results"
# shellcheck source=utils/recipe.sh
. "$root/utils/recipe.sh"

start start_cnceleb.py
systems=(ecapa-ssl ecapa-pcen ecapa-attconv ecapa-fbank xvector ivector) # the slowest first

if begin 0 corpus && [ -z "$corpus" ]; then
  [ -n "$speech" ] || "$root/local/synthesize_speech.py" "${jobs[@]}" --conf "$work/conf/speech.yaml" "$work/speech"
  simulate_cnceleb.py "${jobs[@]}" --conf "$work/conf/corpus.yaml" "${speech:-$work/speech}" "$work/corpus"
fi

if begin 1 manifests; then
  prepare_cnceleb.py "${jobs[@]}" --conf "$work/conf/reader.yaml" "${corpus:-$work/corpus}" "$data"
fi

if begin 2 training; then
  [ -z "$tiny" ] || adapt_ssl.py "${jobs[@]}" --gpus "$gpus" --conf "$work/conf/tiny_ssl.yaml" "$data/train" "$work/exp/ssl"
  for system in "${systems[@]}"; do
    queue --conf "$work/conf/${system/-/_}.yaml" "$data/train" "$work/exp/$system"
  done
  launch_queued train_speaker.py --gpus "$gpus" ${tiny:+--ssl "$work/exp/ssl"}
fi

if begin 3 embeddings; then
  for system in "${systems[@]}"; do queue "$work/exp/$system" "$data/dev" "$work/embeddings/dev_$system"; done
  launch_queued extract_embeddings.py --device "$device"
  for system in "${systems[@]}"; do queue "$work/exp/$system" "$data/eval" "$work/embeddings/eval_$system"; done
  launch_queued extract_embeddings.py --device "$device" \
    --enrolments "$data/eval/enrolments" --protocol "$(cat "$data/eval/protocol")"
fi

if begin 4 trials; then
  for name in "${systems[@]/#/dev_}" "${systems[@]/#/eval_}"; do
    queue "$work/embeddings/$name" "$data/${name%%_*}/trials" "$work/scores/$name"
  done
  run_queued score_trials.py --conf "$work/conf/trials.yaml"
fi

if begin 5 fusion; then
  for set in dev eval; do
    at=$work/scores/${set}_
    five=("$at"{ivector,xvector,ecapa-fbank,ecapa-pcen,ecapa-ssl})
    # The paper's weights, in its pairs too.
    queue --weights 0.15,0.25 "$at"{ivector,xvector,ivector+xvector}
    queue --weights 0.15,0.1 "$at"{ecapa-fbank,ecapa-pcen,fbank+pcen}
    queue --weights 0.15,0.35 "$at"{ecapa-fbank,ecapa-ssl,fbank+ssl}
    queue --weights 0.15,0.1 "$at"{ivector,ecapa-pcen,ivector+pcen}
    run_queued fuse_scores.py
    fuse_scores.py --weights 0.15,0.25,0.15,0.1,0.35 "${five[@]}" "${at}fusion"
    weights=(--tune "$data/dev/trials")
    [ $set = dev ] || weights=(--like "$work/scores/dev_fusion-tuned")
    fuse_scores.py "${weights[@]}" "${five[@]}" "${at}fusion-tuned"
  done
fi

if begin 6 results; then
  for set in dev eval; do
    for system in "${systems[@]}" ivector+{xvector,pcen} fbank+{pcen,ssl} fusion{,-tuned}; do
      queue --set $set --system "$system" "$data/$set/trials" "$work/scores/${set}_$system"
    done
  done
  run_queued score_verification.py
  shown=(--baseline fusion --paper "$recipe/conf/paper.yaml")
  collect_results.py --data "$kind" "${shown[@]}" "$work"
  make_report.py "${shown[@]}" "$work"
fi
