"""ctxload: load tests learned from access logs and tailored to a context."""
