"""What models can do, and what was spent on them."""
