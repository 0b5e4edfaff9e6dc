"""Imports and exports a pathway."""
