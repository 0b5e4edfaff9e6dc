"""Claims and knowledge bases, read through the same tables as event logs."""
