"""What belongs to a chat beside its transcript."""
