"""The workspace's tools: files, the terminal and Python."""
