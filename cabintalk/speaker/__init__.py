"""Speaker embeddings (i-vector, x-vector, ECAPA-TDNN) and the scoring of trials."""
