"""Speech to text and back: voice notes, spoken replies and talk mode."""
