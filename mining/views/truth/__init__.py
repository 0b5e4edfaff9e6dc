"""Labels, blind rounds, and accuracy."""
