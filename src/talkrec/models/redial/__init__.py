"""The ReDial baseline, and its sentiment network."""
