"""Claims, and the results of pattern studies."""
