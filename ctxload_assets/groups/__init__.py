"""Sessions in; endpoints, groups, behavior models and intensity out."""
