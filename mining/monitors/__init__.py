"""Live alerts on patients who are still in care."""
