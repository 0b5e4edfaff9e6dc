"""A real site and its visitors, for the fault drill and the load benchmark."""
