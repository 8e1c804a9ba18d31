"""A person's own accounts: who they are, their time zone, and linking."""
