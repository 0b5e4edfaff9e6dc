"""A package, so that its tests can share a site and a browser which end when they do."""
