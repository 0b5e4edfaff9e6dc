"""Physicians' review of flagged cases."""
