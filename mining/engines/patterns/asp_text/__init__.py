"""Writes a study's terms, predicates and constraints as ASP text."""
