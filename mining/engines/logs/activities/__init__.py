"""What a log's activities mean: groups, repeats, where a stay ends, outcomes, key steps and ranges."""
