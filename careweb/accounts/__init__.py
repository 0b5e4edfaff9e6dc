"""Users, hospitals, memberships and roles."""
