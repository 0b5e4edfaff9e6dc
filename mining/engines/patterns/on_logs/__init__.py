"""What only studies of event logs need: their groups, their items and their findings."""
