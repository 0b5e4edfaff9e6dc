"""Proposes a recipe from samples of the tables: by their content, with names only as hints."""
