-- +goose Up

-- The other apps that sell through the same Stripe account.
CREATE TABLE sources (
    name     TEXT PRIMARY KEY, -- a Connect application's ID, or WooCommerce's site_url
    decision TEXT NOT NULL     -- undecided, accepted or ignored
) STRICT, WITHOUT ROWID;

-- The sales that are kept apart, because they are another app's.
CREATE TABLE other_sales (
    sale      INTEGER PRIMARY KEY,
    source    TEXT NOT NULL,
    created   INTEGER NOT NULL,
    email_key TEXT,
    body      TEXT NOT NULL -- as `paidonce orders --json` shows it
) STRICT;
CREATE INDEX other_sales_by_created ON other_sales (created);
CREATE INDEX other_sales_by_source ON other_sales (source, created);
CREATE INDEX other_sales_by_email ON other_sales (email_key, created) WHERE email_key IS NOT NULL;

-- What earlier sales have shown of how the shop uses Stripe.
CREATE TABLE habits (
    name TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- +goose Down
-- There is no way down: restore a backup instead.
