"""The analyses of the Python interface, which the commands call too. They never touch the site."""
