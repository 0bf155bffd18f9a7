-- +goose Up

-- The latest request to Stripe for each of the shop's references. It is written
-- before it is sent. Rows are never deleted: Stripe keeps a key for only a day.
CREATE TABLE writes (
    scope      TEXT NOT NULL,    -- sale or refund: each has references of its own
    reference  TEXT NOT NULL,
    digest     TEXT NOT NULL,    -- of what the caller asked for
    generation INTEGER NOT NULL, -- how many keys of this reference are used up
    key        TEXT NOT NULL,    -- the idempotency key last sent
    state      TEXT NOT NULL,    -- unknown, created or refused
    since_ms   INTEGER NOT NULL, -- where a search for its object begins: before the first send
    sent_ms    INTEGER NOT NULL, -- the last send
    object     TEXT NOT NULL,    -- the ID of what it created
    form       TEXT,             -- exactly what was sent, while the outcome is unknown
    email_key  TEXT,             -- the buyer's address in form
    PRIMARY KEY (scope, reference)
) STRICT, WITHOUT ROWID;
CREATE INDEX writes_by_email ON writes (email_key) WHERE email_key IS NOT NULL;
CREATE INDEX writes_with_form ON writes (sent_ms) WHERE form IS NOT NULL;

-- +goose Down
-- There is no way down: restore a backup instead.
