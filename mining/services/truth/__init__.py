"""Ground truth, and the accuracy measured against it."""
