"""Makes the files that people send readable for a model."""
