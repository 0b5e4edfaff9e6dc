"""Reads files as tables and as event logs."""
