"""Keeping a site running: workers' heartbeats and watchdog, the Server page, the schema, and backups."""
