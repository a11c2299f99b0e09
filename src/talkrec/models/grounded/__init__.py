"""Models that reply from facts, and rank no items."""
