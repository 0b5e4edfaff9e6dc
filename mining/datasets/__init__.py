"""Logs and claims: uploads, versions and data quality."""
