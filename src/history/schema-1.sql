-- Times are milliseconds since 1970, UTC.

-- The latest that is known of each finding.
CREATE TABLE findings (
    id       TEXT PRIMARY KEY,
    body     TEXT NOT NULL, -- JSON
    ended_at INTEGER,
    ending   TEXT
) STRICT;
CREATE INDEX findings_by_end ON findings (ended_at);

CREATE TABLE events (
    sequence  INTEGER PRIMARY KEY AUTOINCREMENT,
    at        INTEGER NOT NULL,
    event     TEXT NOT NULL,
    ending    TEXT,
    finding   TEXT NOT NULL,
    severity  TEXT NOT NULL,
    kind      TEXT NOT NULL,
    "check"   TEXT NOT NULL,
    project   TEXT NOT NULL,
    resource  TEXT NOT NULL,
    attribute TEXT,
    summary   TEXT NOT NULL,
    principal TEXT
) STRICT;
CREATE INDEX events_by_time ON events (at);
CREATE INDEX events_by_finding ON events (finding);
CREATE INDEX events_by_project ON events (project);
CREATE INDEX events_by_severity ON events (severity);

-- How many findings were open from each moment on.
CREATE TABLE levels (
    at       INTEGER PRIMARY KEY,
    critical INTEGER NOT NULL,
    warning  INTEGER NOT NULL,
    info     INTEGER NOT NULL
) STRICT;
