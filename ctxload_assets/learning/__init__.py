"""The weekly stages joined to the store: what is out of date, and what has been learned."""
