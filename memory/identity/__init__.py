"""What admits people, joins their accounts, and records what admins do."""
