"""What the commands and the Dagster jobs do, as plain Python functions on a project."""
