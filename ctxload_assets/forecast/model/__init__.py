"""The default forecaster: load is a level, times a weekly profile, times the effect of the facets."""
