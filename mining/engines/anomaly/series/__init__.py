"""Judges frequent measurements as series, and leaves the other detectors the steps of care."""
