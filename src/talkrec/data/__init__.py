"""Catalogue, graph and conversations: types, reading, writing, splitting."""
