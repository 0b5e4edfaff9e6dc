"""Cohorts: saved, counted live, and turned into the versions that runs study."""
