"""The step runner and the launcher that its jobs go through."""
