"""Log files in, requests out: formats, accounting, and never counting a line twice."""
