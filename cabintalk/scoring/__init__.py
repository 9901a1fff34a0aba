"""Error rates and signal measures."""
