"""Criteria: typed statements about a case, evaluated on its recorded events."""

from mining.engines.criteria import between, case_facts, events, logic  # noqa: F401  Registers their kinds.
