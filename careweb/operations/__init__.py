"""Whether workers are there, and what they have to do."""
