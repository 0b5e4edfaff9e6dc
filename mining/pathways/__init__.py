"""Pathway and conformance studies, and the hospital's pathways."""
