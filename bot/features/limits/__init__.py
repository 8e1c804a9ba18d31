"""What admins decide for a person: their tools and, for a child, house rules and oversight."""
