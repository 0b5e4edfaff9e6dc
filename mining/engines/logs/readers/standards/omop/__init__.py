"""Reads the OMOP Common Data Model (5.x) as one table of events."""
