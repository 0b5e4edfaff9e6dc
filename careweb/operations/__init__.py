"""Keeping a site running: workers' heartbeats and watchdog, the Operations page, the schema, and backups."""
