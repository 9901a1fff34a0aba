"""Iterative pseudo-labels: unlabelled audio is split into batches, and each round labels one and trains on all."""
