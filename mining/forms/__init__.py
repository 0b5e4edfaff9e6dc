"""Forms. Those for an engine's parameters are made from its declaration."""
