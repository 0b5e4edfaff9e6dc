"""Pattern studies, of claims and of logs."""
