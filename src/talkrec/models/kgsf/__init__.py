"""KGSF: its recommender, and its replies."""
