"""Quality indicators: saved definitions, their stored figures, and their control charts."""
