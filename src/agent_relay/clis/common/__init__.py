"""What several CLIs share: lines of JSON, flags, edit tools, hook payloads and settings files."""
