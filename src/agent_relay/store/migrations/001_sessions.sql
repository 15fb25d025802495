CREATE TABLE sessions (
    id          TEXT PRIMARY KEY,
    project     TEXT NOT NULL,              -- where it began
    workdir     TEXT NOT NULL,              -- where it was last worked on
    title       TEXT NOT NULL DEFAULT '',
    kind        TEXT NOT NULL DEFAULT 'main',
    parent      TEXT NOT NULL DEFAULT '',   -- of a fork or a subagent
    clis        TEXT NOT NULL DEFAULT '[]',
    messages    INTEGER NOT NULL DEFAULT 0, -- live and spoken
    last_active INTEGER NOT NULL DEFAULT 0,
    pins        BLOB                        -- the user's changes to its rules, as JSON
) WITHOUT ROWID;
CREATE INDEX sessions_by_activity ON sessions (last_active DESC, id, kind, messages);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent != '';

-- The projects that may see a session: its own, and those that the user has taken it to.
CREATE TABLE places (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    project TEXT NOT NULL,
    PRIMARY KEY (session, project)
) WITHOUT ROWID;
CREATE INDEX places_by_project ON places (project);

CREATE TABLE messages (
    id       INTEGER PRIMARY KEY AUTOINCREMENT, -- local, in order of arrival, never reused
    session  TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    key      TEXT NOT NULL,
    position TEXT NOT NULL,                     -- rank.turn.step, see `store.messages`
    kind     TEXT NOT NULL,                     -- typed | spoken | compaction | unspoken
    tokens   INTEGER NOT NULL,
    rewinds  INTEGER NOT NULL DEFAULT 0,        -- odd while off the live branch; only grows
    body     BLOB NOT NULL,                     -- a `Message` as JSON
    UNIQUE (key, session)
);
INSERT INTO sqlite_sequence VALUES ('messages', 0);
CREATE INDEX messages_by_arrival ON messages (session);
CREATE INDEX messages_in_order ON messages (session, position, key, kind, tokens, rewinds);
CREATE INDEX messages_typed ON messages (session, position) WHERE kind = 'typed';
CREATE INDEX messages_compactions ON messages (session, position) WHERE kind = 'compaction';
CREATE INDEX messages_rewound ON messages (session) WHERE rewinds % 2 = 1;

CREATE TABLE threads (
    cli       TEXT NOT NULL,
    native_id TEXT NOT NULL,
    session   TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    given     INTEGER NOT NULL DEFAULT 0, -- handoffs have dealt with all messages up to this id
    waiting   TEXT NOT NULL DEFAULT '[]', -- but for these, whose turns were still running
    stale     TEXT NOT NULL DEFAULT '',   -- why no turn may be appended
    used_at   INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (native_id, cli)
) WITHOUT ROWID;
CREATE INDEX threads_by_session ON threads (session);

-- A thread usually has one transcript; a copy, or a CLI that moves its files, gives it more.
CREATE TABLE transcripts (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    location    TEXT NOT NULL UNIQUE,
    cli         TEXT NOT NULL,
    native_id   TEXT NOT NULL,
    modified_at INTEGER NOT NULL DEFAULT 0, -- as they were when it was last read to its end
    size        INTEGER NOT NULL DEFAULT 0,
    progress    BLOB NOT NULL,              -- a `Progress` as JSON
    FOREIGN KEY (native_id, cli) REFERENCES threads ON DELETE CASCADE
);
CREATE INDEX transcripts_by_thread ON transcripts (native_id, cli);

CREATE TABLE holdings (
    message    INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
    transcript INTEGER NOT NULL,
    PRIMARY KEY (message, transcript)
) WITHOUT ROWID;

CREATE TABLE raw_chunks (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    transcript INTEGER NOT NULL REFERENCES transcripts ON DELETE CASCADE,
    generation INTEGER NOT NULL, -- grows each time the transcript is found rewritten
    data       BLOB NOT NULL     -- one Zstandard frame
);
CREATE INDEX raw_chunks_by_transcript ON raw_chunks (transcript, generation);

-- What we did, as opposed to what was said: handoffs, recalls, response times.
CREATE TABLE events (
    id      INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    kind    TEXT NOT NULL,
    at      INTEGER NOT NULL,
    after   INTEGER NOT NULL, -- the id of the session's newest message then
    detail  BLOB NOT NULL
);
CREATE INDEX events_by_session ON events (session, kind);

CREATE TABLE state (
    name    TEXT PRIMARY KEY,
    session TEXT REFERENCES sessions ON DELETE CASCADE,
    derived INTEGER NOT NULL, -- computed from the session's live messages, so a rewind drops it
    value   BLOB NOT NULL
);
CREATE INDEX state_by_session ON state (session);

-- Sessions and threads that the user removed, so that an import does not bring them back.
CREATE TABLE tombstones (
    name    TEXT PRIMARY KEY, -- a session's id, `cli:native id`, or a transcript's location
    at      INTEGER NOT NULL,
    forever INTEGER NOT NULL  -- else only until the thread is used again
) WITHOUT ROWID;
