"""Scoring models on a split, and describing a dataset."""
