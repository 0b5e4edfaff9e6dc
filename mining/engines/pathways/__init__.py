"""Pathways as timed parallel automata: inference, conformance, simulation and export."""
