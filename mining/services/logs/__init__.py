"""Event logs in the database."""
