"""Compare a test with real traffic."""
