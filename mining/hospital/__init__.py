"""The home page, API tokens, and the hospital's people in the API."""
