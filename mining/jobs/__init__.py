"""Background work: sending, running and retrying jobs."""
