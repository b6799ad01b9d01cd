# For `dagster dev` in this checkout. `ctxload ui` keeps its own settings in the project's store.
telemetry:
  enabled: false
