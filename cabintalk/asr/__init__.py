"""Speech recognition: units, the model, training and search."""
