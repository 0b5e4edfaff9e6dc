"""Runs the whole site on one machine: a private database, workers and a web server."""
