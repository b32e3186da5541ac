"""clawherd beside its peers, on one engine. `scripts/benchmark` runs it."""
