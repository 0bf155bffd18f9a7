-- +goose Up

-- The webhook endpoints that this database has created at Stripe, one for each public URL that it has run under.
CREATE TABLE webhook_endpoints (
    url          TEXT PRIMARY KEY,
    attempt      TEXT NOT NULL,    -- a random name, recorded before the request and sent in the endpoint's metadata
    attempted_ms INTEGER NOT NULL,
    id           TEXT NOT NULL,    -- empty until Stripe's answer is stored
    secret       TEXT NOT NULL     -- likewise
) STRICT;

-- +goose Down
-- There is no way down: restore a backup instead.
