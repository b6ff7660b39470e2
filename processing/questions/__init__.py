"""Reads questions: as claims on a model's facts, or against the wordings that it was trained on."""
