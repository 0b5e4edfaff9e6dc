"""Erasing a patient or a hospital."""
