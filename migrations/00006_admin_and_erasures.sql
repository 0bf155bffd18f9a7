-- +goose Up

-- What lets a browser into the admin. The tokens themselves are not kept, so a copy of this table opens nothing.
CREATE TABLE admin_tokens (
    seq        INTEGER PRIMARY KEY,
    digest     TEXT NOT NULL UNIQUE, -- SHA-256 of the token
    kind       TEXT NOT NULL,        -- session, browser or link
    seal       TEXT NOT NULL,        -- of a session: HMAC of the token under the password of the time
    expires_ms INTEGER NOT NULL
) STRICT;

-- Erasures that have begun. A row is deleted when the last trace is gone.
CREATE TABLE unfinished_erasures (
    address  TEXT PRIMARY KEY, -- its digest
    run      TEXT NOT NULL,    -- names the run that last wrote the row
    since_ms INTEGER NOT NULL, -- when it did
    searched INTEGER NOT NULL, -- the plan is complete
    plan     TEXT NOT NULL     -- the keys of the rows to erase
) STRICT;

-- +goose Down
-- There is no way down: restore a backup instead.
