-- Each repository or plain folder as we last saw it. Its path is the `project` of other tables.
CREATE TABLE checkouts (
    path   TEXT PRIMARY KEY,
    family TEXT NOT NULL, -- the same for the clones of one repository
    facts  BLOB NOT NULL  -- a `Checkout` as JSON
) WITHOUT ROWID;
CREATE INDEX checkouts_by_family ON checkouts (family);

-- Whose a folder is or was, for transcripts that we read only once the folder no longer tells.
CREATE TABLE folders (
    path      TEXT NOT NULL,
    project   TEXT NOT NULL,
    nested    INTEGER NOT NULL, -- whether its subfolders count
    until     INTEGER NOT NULL, -- when it ceased to be the project's, or 0
    successor TEXT NOT NULL,    -- where its work goes on, if anywhere
    PRIMARY KEY (path, project)
) WITHOUT ROWID;
CREATE INDEX folders_by_project ON folders (project);
