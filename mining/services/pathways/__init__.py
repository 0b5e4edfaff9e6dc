"""Pathway studies, and the hospital's pathways."""
