"""Decides and acts. `plan` is the one decision function; `loop` runs it, and `executor` carries it out."""

__version__ = "0.1.0"
