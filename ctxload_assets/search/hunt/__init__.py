"""Slow inputs and their causes, by the rule-steered loop of ASSIST."""
