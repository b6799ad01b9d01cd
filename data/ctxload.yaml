# The demo project. Its shop, traffic and weather are synthetic: `ctxload demo` generates the logs from a seed.
timezone: Europe/Prague

logs:
  - path: logs/*.log.gz
    format: combined

groups:
  k: 8
  initial_weeks: 4

context:
  holidays: CZ
  files: [context/*.csv]

# Tests that are renewed after each week's learning.
scenarios: [scenarios/next-flash-sale.yaml]

# `ctxload shop` serves these on its default port.
metrics:
  app_cpu: {url: "http://127.0.0.1:8642/metrics/app"}
  db_cpu: {url: "http://127.0.0.1:8642/metrics/db"}
  queue_length: {url: "http://127.0.0.1:8642/metrics/queue"}
