"""Monitors: their set-up, the ward board, and the review of alerts."""
