"""Anomalies as cases far from every cluster of similar cases. docs/anomaly-paper.md has the method."""
