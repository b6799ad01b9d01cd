# The peak of the next sneaker release, if it rains, plus 20%.
timeframe:
  - !conditional
    product_release: {is: sneakers}
context:
  weather: {is: rainy}
aggregation: !maximum
adjustments:
  - !users-multiplied {factor: 1.2}
test:
  duration: 10s
  gates:
    - p95 latency < 1s
    - errors < 1%
