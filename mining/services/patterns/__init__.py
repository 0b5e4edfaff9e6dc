"""Claims, and pattern studies."""
