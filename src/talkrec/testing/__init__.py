"""The tests that every model must pass, for use by other packages too. Needs pytest."""
