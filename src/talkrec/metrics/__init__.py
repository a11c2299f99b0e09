"""Ranking metrics, intervals and paired tests."""
