"""Infers the pathway beneath the noise: the shortest description of a log in which some cases are wrong."""
