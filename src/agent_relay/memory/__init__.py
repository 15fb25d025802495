"""Pure functions over messages: what the next window holds, and what to recall."""
