-- +goose Up

-- The latest request to Stripe for each of the shop's references. It is written
-- before it is sent. Rows outlive Stripe's idempotency keys, which last a day.
CREATE TABLE writes (
    scope      TEXT NOT NULL,    -- sale or refund: each has references of its own
    reference  TEXT NOT NULL,
    path       TEXT NOT NULL,    -- where at Stripe it goes
    digest     TEXT NOT NULL,    -- of what the caller asked for
    generation INTEGER NOT NULL, -- how many keys of this reference are used up
    key        TEXT NOT NULL,    -- the idempotency key
    state      TEXT NOT NULL,    -- unknown, created or refused
    first_ms   INTEGER NOT NULL, -- when it was first sent
    sent_ms    INTEGER NOT NULL, -- when it was last sent under a key that Stripe may not have had
    object     TEXT NOT NULL,    -- the ID of what it created
    form       TEXT,             -- exactly what is sent, while the outcome is unknown
    email_key  TEXT,             -- the buyer's address in form
    PRIMARY KEY (scope, reference)
) STRICT, WITHOUT ROWID;
CREATE INDEX writes_by_email ON writes (email_key) WHERE email_key IS NOT NULL;

-- +goose Down
-- There is no way down: restore a backup instead.
