"""The gateway's rules as pure functions. Start at `identity.identify`, then `record.derive`."""
