"""The pages of an anomaly study."""
