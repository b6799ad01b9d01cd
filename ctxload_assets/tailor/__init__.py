"""Scenario and history in; a workload, and the plan that delivers it, out."""
