"""OpenCode: sessions in one SQLite database, and hooks through a JavaScript plugin."""
