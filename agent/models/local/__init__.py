"""Models that run on this machine. Their libraries are only ever imported by child processes."""
