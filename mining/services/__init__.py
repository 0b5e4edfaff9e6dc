"""What the site does, apart from how it is asked. Writes take the actor and leave an audit entry."""
