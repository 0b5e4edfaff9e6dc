"""The demo hospital. Each of its datasets has a module with `add_to(member)`."""
