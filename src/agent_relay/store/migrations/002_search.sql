-- The words themselves are in the FTS5 tables `search_words_1`, `search_words_2` and so on, which
-- `store.search.index` adds as the archive grows. Setting `indexed` to 0 and emptying those tables
-- has everything indexed anew.
CREATE TABLE search_sessions (
    number  INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL UNIQUE REFERENCES sessions ON DELETE CASCADE,
    part    INTEGER NOT NULL,          -- which of those tables has its words
    indexed INTEGER NOT NULL DEFAULT 0 -- it has those of every message up to this id
);
CREATE INDEX search_sessions_by_part ON search_sessions (part);

-- What filters and ranking need of each indexed message that has any text.
CREATE TABLE search_entries (
    id         INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    document   INTEGER NOT NULL, -- see `store.search`
    turn       TEXT NOT NULL,
    role       TEXT NOT NULL,
    cli        TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    failed     INTEGER NOT NULL,
    length     INTEGER NOT NULL  -- in characters
);

-- Embeddings of prompts and replies, all by one model. Empty unless the user names one.
CREATE TABLE search_vectors (
    id     INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    vector BLOB -- NULL for a message without prose
);
