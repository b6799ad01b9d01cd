"""Charts and the HTML report: one file that works offline."""
