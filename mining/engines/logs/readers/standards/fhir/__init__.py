"""Reads FHIR (R4 and R5, as JSON) as one table of events."""
