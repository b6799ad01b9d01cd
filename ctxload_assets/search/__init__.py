"""Feedback loops that look for what hurts: the worst mixes of users, and the slowest inputs."""
