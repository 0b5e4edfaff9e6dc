"""Anomaly studies."""
