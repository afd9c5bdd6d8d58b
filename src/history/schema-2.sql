-- What a restart needs of a finding beyond its body, as JSON. It is null once the finding is no
-- longer tracked. An ignored finding has ended, and is tracked all the same.
ALTER TABLE findings ADD COLUMN memory TEXT;

-- Every state that has been read, so that one which vanishes is missed after a restart too.
CREATE TABLE states (
    source    TEXT NOT NULL,
    url       TEXT NOT NULL,
    lineage   TEXT NOT NULL,
    resources TEXT NOT NULL, -- a JSON array of names
    PRIMARY KEY (source, url, lineage)
) STRICT;

-- What a restart needs of each watched project, and of the organisation.
CREATE TABLE scopes (
    scope  TEXT PRIMARY KEY,
    memory TEXT NOT NULL -- JSON
) STRICT;
