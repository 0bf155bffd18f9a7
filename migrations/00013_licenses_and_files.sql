-- +goose Up

-- A licence's terms and standing are in its sale's benefits. These rows only lead there from a key.
CREATE TABLE licenses (
    id     TEXT PRIMARY KEY,
    sale   INTEGER NOT NULL,
    erased INTEGER NOT NULL DEFAULT 0 -- its buyer was erased, so its devices get no names
) STRICT, WITHOUT ROWID;
CREATE INDEX licenses_by_sale ON licenses (sale);

-- Every key that a licence has had.
CREATE TABLE license_keys (
    key     TEXT PRIMARY KEY,
    license TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Each row takes a seat. A seq is never used again, so a stale form cannot free another device.
CREATE TABLE devices (
    seq          INTEGER PRIMARY KEY AUTOINCREMENT,
    license      TEXT NOT NULL,
    digest       BLOB NOT NULL, -- of the name, and outlives its erasure
    name         TEXT,
    activated_ms INTEGER NOT NULL,
    UNIQUE (license, digest)
) STRICT;
CREATE INDEX devices_in_order ON devices (license, seq);

-- Each upload is a version. One that is not current is still arriving, or waits to be swept away.
CREATE TABLE file_versions (
    seq         INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL,
    name_key    TEXT NOT NULL,
    current     INTEGER NOT NULL DEFAULT 0,
    size        INTEGER NOT NULL DEFAULT 0,
    sha256      TEXT NOT NULL DEFAULT '',
    uploaded_ms INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE UNIQUE INDEX current_files ON file_versions (name_key) WHERE current;

CREATE TABLE file_chunks (
    version INTEGER NOT NULL,
    start   INTEGER NOT NULL, -- the offset of its first byte in the file
    data    BLOB NOT NULL,
    PRIMARY KEY (version, start)
) STRICT;

-- The files that each sale's buyer may download, whether or not they have been uploaded.
CREATE TABLE files_owed (
    name_key TEXT NOT NULL,
    sale     INTEGER NOT NULL,
    name     TEXT NOT NULL,
    PRIMARY KEY (name_key, sale)
) STRICT, WITHOUT ROWID;
CREATE INDEX files_owed_by_sale ON files_owed (sale);

-- +goose Down
-- There is no way down: restore a backup instead.
