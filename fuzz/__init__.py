"""Coverage-guided fuzzing with Atheris. docs/limits.md says how to run it."""
