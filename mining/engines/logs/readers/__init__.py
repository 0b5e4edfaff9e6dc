"""From a file to an event log."""
