"""Metrics, baselines, calibration and the dataset audit."""
