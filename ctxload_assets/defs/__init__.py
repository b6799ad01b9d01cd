"""Dagster assets, checks, jobs, schedules and sensors. Bodies load, call, save and report."""
