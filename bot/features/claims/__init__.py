"""Corrects a reply that tells of an action which no tool carried out."""
