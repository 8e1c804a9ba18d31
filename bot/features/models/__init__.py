"""A chat's choice of model and reasoning effort."""
