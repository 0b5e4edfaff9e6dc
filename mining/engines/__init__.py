"""The analyses: plain Python on arrays, with no knowledge of the site."""
