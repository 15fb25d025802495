-- The words of each message, without its text. A row's id is a "document", see `store.search`.
-- Taking a row out needs the very words that went in, so a change to `store.search.words` needs
-- a migration that empties this table and `search_entries`.
CREATE VIRTUAL TABLE search_words USING fts5 (
    words, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);
-- A whole batch becomes one segment, which saves merging.
INSERT INTO search_words (search_words, rank) VALUES ('hashsize', 16777216);

CREATE TABLE search_sessions (
    number  INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL UNIQUE REFERENCES sessions ON DELETE CASCADE
);

-- What filters and ranking need of each message. Every message up to the highest id here is indexed.
CREATE TABLE search_entries (
    id         INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    document   INTEGER NOT NULL,
    turn       TEXT NOT NULL,
    role       TEXT NOT NULL,
    cli        TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    failed     INTEGER NOT NULL
);

-- Embeddings of prompts and replies, all by one model. Empty unless the user names one.
CREATE TABLE search_vectors (
    id     INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    vector BLOB -- NULL for a message without prose
);
