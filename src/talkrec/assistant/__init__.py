"""From what a person says to items, with reasons."""
