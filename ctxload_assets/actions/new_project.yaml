# A ctxload project. Next: `ctxload learn`. Settings behind a # show their defaults or an example.

# Weeks, days and times without a zone follow this clock.
timezone: $timezone

logs:
  - path: $paths
    # A format's name, or your server's log_format or LogFormat line as it stands.
    format: $format
    # Who a request belongs to: auto, address, forwarded, session or cookie:NAME.
    # client: auto
    # For CSV and JSON with unusual names:
    # fields: {time: when, url: page, session: visit}
    # For dates like 01/02/2025:
    $date_order

# Requests for `main` hosts go to a test's target, and each `further` host needs its own.
# Once `main` is set, hosts in neither list are excluded.
$hosts

# exclude:
#   static: true
#   health_checks: true
#   probes: true
#   paths: [/admin/*]
#   agents: [internal-crawler]

# endpoints:
#   rules: ["GET /users/{name}"]
#   openapi: openapi.yaml

groups:
  # The number of groups that the first weeks are divided into.
  k: 20
  # Groups are provisional until this many weeks are learned. From then on their ids keep their meaning.
  initial_weeks: 4
  # names: {3: buyers}

# context:
#   holidays: US
#   files: [context/*.csv]

# What gates can observe during a run.
# metrics:
#   db_cpu: {url: "http://localhost:9100/db"}
