"""Words, and the linker that finds items and entities in them."""
