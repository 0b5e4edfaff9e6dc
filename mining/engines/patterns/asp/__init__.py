"""Solves studies with clingo: the encoding, and the containment of users' rules."""
