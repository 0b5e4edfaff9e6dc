"""Erasing a patient or a hospital. A dataset is erased by `datasets.delete_dataset`."""
