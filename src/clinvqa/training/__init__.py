"""Recipes, the feature cache and the trainers."""
