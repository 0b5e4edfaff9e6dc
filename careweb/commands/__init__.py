"""One module a command, and what they share. Analyses call engines and never touch the site."""
