-- +goose Up

-- Prices, products and customers belong to no one sale. These rows are facts:
-- a rebuild adds to them and never empties them.
CREATE TABLE prices (
    id    TEXT PRIMARY KEY,
    facts TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX prices_by_lookup_key ON prices (facts ->> 'lookup_key');

CREATE TABLE products (
    id    TEXT PRIMARY KEY,
    facts TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Each edit of a price's or product's metadata.
CREATE TABLE catalogue_metadata (
    id       TEXT NOT NULL,
    since    INTEGER NOT NULL,
    metadata TEXT NOT NULL,
    PRIMARY KEY (id, since)
) STRICT, WITHOUT ROWID;

CREATE TABLE customers (
    id        TEXT PRIMARY KEY,
    as_of_us  INTEGER NOT NULL, -- Unix microseconds
    email     TEXT,
    name      TEXT,
    email_key TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX customers_by_email ON customers (email_key) WHERE email_key IS NOT NULL;

-- What each sale is derived from besides its own objects.
CREATE TABLE dependencies (
    dependency TEXT NOT NULL, -- usually the ID of a subscription, price, product or customer
    sale       INTEGER NOT NULL,
    PRIMARY KEY (dependency, sale)
) STRICT, WITHOUT ROWID;

-- The dependencies that have changed, and whose sales a job is still deriving again.
CREATE TABLE refreshes (
    seq        INTEGER PRIMARY KEY,
    dependency TEXT NOT NULL,
    telling    TEXT NOT NULL,   -- who hears of what changes
    after_sale INTEGER NOT NULL -- the last sale that is done
) STRICT;

-- What a subscription needs to know of each of its later invoices, order or not.
CREATE TABLE bills (
    sale         INTEGER PRIMARY KEY,
    subscription TEXT NOT NULL,
    created      INTEGER NOT NULL,
    period_end   INTEGER NOT NULL,
    covers       TEXT NOT NULL, -- period, update or extra
    unpaid       TEXT,          -- why it gives no access
    email        TEXT,
    name         TEXT
) STRICT;
CREATE INDEX bills_by_subscription ON bills (subscription, created, period_end);

-- +goose Down
-- There is no way down: restore a backup instead.
