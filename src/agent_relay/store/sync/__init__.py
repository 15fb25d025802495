"""What sync keeps on a remote, what the store knows of it, and merging the two."""
