"""Layers that the models share. N counts a batch, T frames or tokens, and C channels: states are (N, T, C)."""
