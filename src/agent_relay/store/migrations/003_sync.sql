-- A channel is one project's folder on the remote. These tables say what it is known to hold.

-- The objects that this store has read or written.
CREATE TABLE sync_objects (
    channel TEXT NOT NULL,
    writer  TEXT NOT NULL,
    number  INTEGER NOT NULL,
    subject TEXT NOT NULL,
    nonce   TEXT NOT NULL,
    PRIMARY KEY (channel, writer, number, subject, nonce)
) WITHOUT ROWID;
CREATE INDEX sync_objects_by_subject ON sync_objects (subject);

-- A session in a channel.
CREATE TABLE sync_shares (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    channel TEXT NOT NULL,
    subject TEXT NOT NULL,
    facts   BLOB NOT NULL DEFAULT '{}',
    settled INTEGER NOT NULL DEFAULT 0, -- nothing is left to send of messages up to this id
    edits   INTEGER NOT NULL DEFAULT 0, -- counts the changes that were no new message
    UNIQUE (session, channel)
);

CREATE TABLE sync_messages (
    share    INTEGER NOT NULL REFERENCES sync_shares ON DELETE CASCADE,
    message  INTEGER NOT NULL,
    position TEXT NOT NULL,
    rewinds  INTEGER NOT NULL,
    PRIMARY KEY (share, message)
) WITHOUT ROWID;

CREATE TRIGGER sync_message_edited AFTER UPDATE OF position, rewinds ON messages BEGIN
    UPDATE sync_shares SET settled = 0, edits = edits + 1 WHERE session = new.session;
END;

CREATE TRIGGER sync_session_edited AFTER UPDATE OF title, kind, parent, pins ON sessions
WHEN (old.title, old.kind, old.parent, old.pins) IS NOT (new.title, new.kind, new.parent, new.pins) BEGIN
    UPDATE sync_shares SET settled = 0, edits = edits + 1 WHERE session = new.id;
END;
