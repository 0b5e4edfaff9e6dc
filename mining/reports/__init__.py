"""A run's printable report. Each kind of study has a function that gives its sections of results."""
