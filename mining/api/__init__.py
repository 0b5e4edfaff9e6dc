"""The REST API: the pages' services and permissions, behind tokens."""
