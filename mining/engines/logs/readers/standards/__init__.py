"""Reads OMOP and FHIR exports as one table of events."""
