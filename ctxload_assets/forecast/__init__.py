"""Past load and facets in, future load and its uncertainty out."""
