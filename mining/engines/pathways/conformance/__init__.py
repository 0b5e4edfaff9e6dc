"""Aligns cases with a pathway, and describes their deviations."""
