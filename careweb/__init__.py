"""The site and the command line. Kept free of imports, so that commands start fast."""

__version__ = "0.1.0"
