"""What a shell command did, as far as its text, its exit code and its output show."""
