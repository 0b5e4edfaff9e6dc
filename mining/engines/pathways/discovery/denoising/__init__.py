"""Infers the pathway beneath the noise: the one that describes a log most briefly when some cases are wrong."""
