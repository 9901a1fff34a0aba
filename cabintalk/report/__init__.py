"""Scores of a recipe, gathered for people and programs."""
