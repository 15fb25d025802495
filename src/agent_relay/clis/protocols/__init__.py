"""What the rest of the program asks of a CLI: its transcripts, its launcher and its hooks."""
