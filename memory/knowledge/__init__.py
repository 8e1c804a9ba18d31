"""Facts, skills and other things that Mynah has learned."""
