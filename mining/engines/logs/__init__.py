"""The event log, and the one path by which files become one."""
