"""What the rest of the program asks of a CLI: transcripts, a launcher, hooks and a probe."""
