"""What a message likes, dislikes, limits and asks. `reader.MessageReader` is the way in."""
