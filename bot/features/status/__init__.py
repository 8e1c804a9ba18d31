"""How a running Mynah is doing."""
