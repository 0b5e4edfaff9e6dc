"""Sequential patterns, defined in ASP, and the case-crossover study built on them."""
