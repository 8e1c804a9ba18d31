"""Skills: instructions for a kind of task, which the model loads when it needs them."""
