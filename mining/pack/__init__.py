"""The committee's pack: one printable document on a log, for a period."""
