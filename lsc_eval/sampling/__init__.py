"""Getting responses: the local engine, the server client and the store in front of both."""
