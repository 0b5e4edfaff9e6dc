"""Ranks cases by how much a physician should look at them."""
