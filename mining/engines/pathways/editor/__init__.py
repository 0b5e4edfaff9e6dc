"""Changes a pathway, and compares its versions."""
