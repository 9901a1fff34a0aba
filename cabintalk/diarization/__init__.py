"""Who spoke when: voice activity, clustering, and target-speaker VAD (TS-VAD)."""
