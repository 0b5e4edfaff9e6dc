"""Judges cases that are still open, from their events so far and the time."""
