"""Labels, blind rounds, and the accuracy measured against them."""
