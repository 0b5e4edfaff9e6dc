"""The commands, a module each, and what they share. Analyses call engines and never touch the site."""
