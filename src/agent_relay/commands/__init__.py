"""The command line: thin front ends, loaded one at a time."""
