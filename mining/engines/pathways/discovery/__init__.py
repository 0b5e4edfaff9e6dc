"""PALIA: infers a pathway from a log."""
