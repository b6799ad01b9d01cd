# The next flash sale as it will unfold, from its rush to its aftermath.
timeframe:
  - !timerange {duration: P4W}
  - !conditional
    flash_sale: {is: true}
  - !extended {beginning: 30m, end: 30m}
aggregation: !highest-spike
test:
  gates:
    - p95 latency of POST /checkout < 500ms
    - average db_cpu < 80%
    - errors < 1%
