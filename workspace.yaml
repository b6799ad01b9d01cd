# Serves the project that CTXLOAD_PROJECT names, else data/.
load_from:
  - python_module: ctxload_assets.definitions
