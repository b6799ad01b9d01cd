"""Run a driver, collect metrics and judge gates."""
