"""Which cases are unusual, and why."""
