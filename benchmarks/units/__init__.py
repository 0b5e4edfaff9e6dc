"""Logs in which some cases got the wrong care, and others were only recorded untidily."""
