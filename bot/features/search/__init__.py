"""Search in transcripts, and automatic recall."""
