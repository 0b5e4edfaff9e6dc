"""A small kind of study, which a test installs as `mining.stays`."""
