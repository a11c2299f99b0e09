"""The default recommender: signals from text, graph and behaviour, joined by a reranker."""
