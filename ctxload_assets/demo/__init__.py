"""A synthetic web shop: half a year of its access log, and a small real server to test."""
