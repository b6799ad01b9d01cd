"""Context facets: what is known about each moment, past and future, and where it comes from."""
