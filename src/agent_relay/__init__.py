"""One memory for coding CLIs and long-running agents."""
