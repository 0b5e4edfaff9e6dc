"""Lays a pathway out and draws it."""
