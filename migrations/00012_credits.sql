-- +goose Up

-- What licence keys are derived from. A server makes it as it first starts.
CREATE TABLE secret (
    id    INTEGER PRIMARY KEY CHECK (id = 1),
    value BLOB NOT NULL
) STRICT;

-- +goose Down
-- There is no way down: restore a backup instead.
