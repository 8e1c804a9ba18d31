"""What a chat can do about its long work, once that has gone to the background."""
