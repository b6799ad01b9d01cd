"""Requests in; the kept ones, their sessions and their endpoints out."""
