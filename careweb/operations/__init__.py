"""Keeping a site running: workers and their chores, the Operations page, the schema, and backups."""
