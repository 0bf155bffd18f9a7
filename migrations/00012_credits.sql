-- Amounts of credit are in hundredths.

-- +goose Up

-- What licence keys are derived from. A server makes it as it first starts.
CREATE TABLE secret (
    id    INTEGER PRIMARY KEY CHECK (id = 1),
    value BLOB NOT NULL
) STRICT;

-- Credits that came together. An order's lots follow the order, and are never deleted.
CREATE TABLE lots (
    seq                 INTEGER PRIMARY KEY,
    sale                INTEGER NOT NULL, -- 0 if the owner gave it
    order_id            TEXT NOT NULL,
    price               TEXT NOT NULL,    -- empty if it was declared for the whole order
    unit                TEXT NOT NULL,
    granted             INTEGER NOT NULL,
    amount              INTEGER NOT NULL, -- after refunds
    remaining           INTEGER NOT NULL, -- amount, less draws and repayments; negative for a debt
    frozen              INTEGER NOT NULL,
    expires_at          INTEGER NOT NULL, -- 0 for never
    open_until          INTEGER NOT NULL, -- when it stops counting in a balance; 0 while it is empty
    watched             INTEGER NOT NULL, -- its expiry is yet to be noted
    created             INTEGER NOT NULL,
    customer            TEXT,
    email_key           TEXT,
    client_reference_id TEXT,
    spent_as            INTEGER NOT NULL DEFAULT 0, -- a bit for each of those three that it was spent by
    revision            INTEGER NOT NULL DEFAULT 0,
    erased              INTEGER NOT NULL,
    note                TEXT NOT NULL,    -- these three are of a gift
    reference           TEXT,
    digest              INTEGER
) STRICT;
CREATE INDEX lots_by_sale ON lots (sale) WHERE sale <> 0;
CREATE INDEX lots_by_customer ON lots (customer, unit, open_until) WHERE customer IS NOT NULL;
CREATE INDEX lots_by_email ON lots (email_key, unit, open_until) WHERE email_key IS NOT NULL;
CREATE INDEX lots_by_client_reference ON lots (client_reference_id, unit, open_until) WHERE client_reference_id IS NOT NULL;
CREATE INDEX lots_watched ON lots (expires_at) WHERE watched;
CREATE UNIQUE INDEX lots_by_reference ON lots (reference) WHERE reference IS NOT NULL;

-- Rows are never deleted: the reference stops a repeat.
CREATE TABLE spends (
    seq              INTEGER PRIMARY KEY,
    reference        TEXT NOT NULL UNIQUE,
    digest           INTEGER NOT NULL, -- of the rest of the request
    unit             TEXT NOT NULL,
    amount           INTEGER NOT NULL,
    balance          INTEGER NOT NULL, -- just after it
    created          INTEGER NOT NULL,
    note             TEXT NOT NULL,
    spent_as         INTEGER NOT NULL,
    reversed_at      INTEGER NOT NULL DEFAULT 0,
    reversed_balance INTEGER NOT NULL DEFAULT 0
) STRICT;

-- What each spend took from each lot.
CREATE TABLE draws (
    spend  INTEGER NOT NULL,
    lot    INTEGER NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (spend, lot)
) STRICT, WITHOUT ROWID;
CREATE INDEX draws_by_lot ON draws (lot, spend);

-- What one lot gave to another that a refund had left in debt.
CREATE TABLE repayments (
    seq    INTEGER PRIMARY KEY,
    debtor INTEGER NOT NULL,
    payer  INTEGER NOT NULL,
    amount INTEGER NOT NULL
) STRICT;
CREATE INDEX repayments_by_debtor ON repayments (debtor);

-- +goose Down
-- There is no way down: restore a backup instead.
