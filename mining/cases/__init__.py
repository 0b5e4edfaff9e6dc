"""Criteria, cohorts, lists of cases, and a case's page."""
