"""Measuring what compaction costs an agent, and what each remedy would have kept."""
