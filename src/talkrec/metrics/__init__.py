"""Metrics of rankings, replies, facts and raters, with intervals and paired tests."""
