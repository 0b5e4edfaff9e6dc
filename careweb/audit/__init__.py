"""The audit trail: who read or changed what."""
