"""The ASP side: the encoding, the rules made from a form, and the containment of users' rules."""
