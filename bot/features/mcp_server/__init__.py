"""Offers one person's memory and skills to MCP clients."""
