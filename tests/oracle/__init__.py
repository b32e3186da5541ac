"""Asks a gateway release's own code what it would do, and compares clawherd with it."""
