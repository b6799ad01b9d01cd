"""Scenario texts in, one frozen `Scenario` out, and the clauses that scenarios are made of."""
