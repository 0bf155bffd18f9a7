-- +goose Up

-- How long a failing job has been tried for, up to its latest failure, and when
-- that failure was. Time in which the server was asleep or stopped is left out.
ALTER TABLE jobs ADD COLUMN tried_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN failed_ms INTEGER NOT NULL DEFAULT 0;

-- How callbacks, mail and the owner's alerts stood when a server last started.
CREATE TABLE channels (
    setting TEXT PRIMARY KEY, -- the name of the setting that switches it on
    state   TEXT NOT NULL     -- on, missing or off
) STRICT, WITHOUT ROWID;

-- +goose Down
-- There is no way down: restore a backup instead.
