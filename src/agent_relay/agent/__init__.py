"""The library: the same store, fit, brief and search, for agents that people build."""
