"""Each scope's share of what all of them use: slots, memory and the disk."""
