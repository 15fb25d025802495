"""The facts of a conversation: what the user said, what was changed and why, and what failed."""
