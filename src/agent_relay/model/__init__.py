"""The one vocabulary that every layer shares. Plain values and pure functions; no I/O."""
