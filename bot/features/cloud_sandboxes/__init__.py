"""Sandbox backends on Modal and Daytona."""
