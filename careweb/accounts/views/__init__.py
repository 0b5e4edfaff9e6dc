"""Pages for joining, and for managing a hospital's people."""
