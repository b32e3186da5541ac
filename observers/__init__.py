"""Reads the world and says when it changed. Nothing here writes."""
