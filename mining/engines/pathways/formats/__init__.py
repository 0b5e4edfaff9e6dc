"""Exports a pathway."""
