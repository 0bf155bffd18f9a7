-- Columns ending in _ms are Unix milliseconds by our clock. Other times are
-- Unix seconds. Amounts are in the currency's minor unit, as Stripe sends them.

-- +goose Up

-- What is true of the database as a whole.
CREATE TABLE shop (
    id           INTEGER PRIMARY KEY CHECK (id = 1),
    livemode     INTEGER,                    -- fixed by the key or the first event
    installed    INTEGER,                    -- when a server first ran
    repeats      INTEGER NOT NULL DEFAULT 0, -- deliveries of events seen before
    caught_up    INTEGER,                    -- when the last complete catch-up began
    recovered    INTEGER NOT NULL DEFAULT 0  -- events that catch-up found first
) STRICT;
INSERT INTO shop (id) VALUES (1);

-- Every event ever accepted. Rows are never deleted: the ID stops a repeat.
CREATE TABLE events (
    seq         INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    type        TEXT NOT NULL,
    object      TEXT NOT NULL, -- the ID of the object it tells of, if any
    created     INTEGER NOT NULL,
    received_ms INTEGER NOT NULL,
    source      TEXT NOT NULL, -- webhook or catchup
    deliveries  INTEGER NOT NULL,
    state       TEXT NOT NULL, -- pending, done or ignored; dead is read from jobs
    outcome     TEXT NOT NULL,
    sale        INTEGER
) STRICT;
CREATE INDEX events_by_sale ON events (sale) WHERE sale IS NOT NULL;
CREATE INDEX events_ignored ON events (seq) WHERE state = 'ignored';

-- Raw bodies, apart from events so that they can be pruned.
CREATE TABLE payloads (
    event INTEGER PRIMARY KEY,
    body  BLOB NOT NULL
) STRICT;

-- Unfinished work. A job is deleted in the transaction that records its effect.
CREATE TABLE jobs (
    kind       TEXT NOT NULL,
    subject    INTEGER NOT NULL, -- the seq of its event, message or mail
    state      TEXT NOT NULL,    -- ready, blocked, held or dead
    lane       TEXT,             -- jobs of one lane run in order of subject
    queued_ms  INTEGER NOT NULL,
    run_ms     INTEGER NOT NULL,
    attempts   INTEGER NOT NULL DEFAULT 0,
    failing_ms INTEGER NOT NULL DEFAULT 0, -- the first failure of this run of them
    last_error TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (kind, subject)
) STRICT, WITHOUT ROWID;
CREATE INDEX jobs_due ON jobs (kind, run_ms) WHERE state = 'ready';
CREATE INDEX jobs_by_lane ON jobs (lane, subject) WHERE lane IS NOT NULL;
CREATE INDEX jobs_unusual ON jobs (state) WHERE attempts > 0 OR state = 'held' OR run_ms > queued_ms;

-- A sale is all we know of the Stripe objects that name one another. Orders,
-- subscriptions and unmatched payments are derived from it.
CREATE TABLE sales (
    seq   INTEGER PRIMARY KEY,
    facts TEXT NOT NULL
) STRICT;

CREATE TABLE sale_ids (
    id   TEXT PRIMARY KEY, -- any Stripe ID
    sale INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE orders (
    sale                INTEGER PRIMARY KEY,
    id                  TEXT NOT NULL, -- ord_ and one of the sale's Stripe IDs
    status              TEXT NOT NULL,
    amount              INTEGER NOT NULL,
    amount_refunded     INTEGER NOT NULL,
    net                 INTEGER NOT NULL, -- what the shop keeps of it
    currency            TEXT NOT NULL,
    livemode            INTEGER NOT NULL,
    created             INTEGER NOT NULL,
    fulfilled           INTEGER NOT NULL, -- it has had order.paid
    duplicate_of        TEXT,
    payment_intent      TEXT,
    checkout_session    TEXT,
    invoice             TEXT,
    subscription        TEXT,
    customer            TEXT,
    reference           TEXT,
    client_reference_id TEXT,
    email               TEXT,
    name                TEXT,
    email_key           TEXT, -- the keys are folded for searching
    name_key            TEXT,
    surname_key         TEXT,
    details             TEXT NOT NULL -- items, shipping, metadata, refunds and disputes
) STRICT;
CREATE UNIQUE INDEX orders_by_payment_intent ON orders (payment_intent) WHERE payment_intent IS NOT NULL;
CREATE UNIQUE INDEX orders_by_checkout_session ON orders (checkout_session) WHERE checkout_session IS NOT NULL;
CREATE UNIQUE INDEX orders_by_invoice ON orders (invoice) WHERE invoice IS NOT NULL;
CREATE INDEX orders_by_created ON orders (created);
CREATE INDEX orders_by_status ON orders (status, created) WHERE status <> 'paid';
CREATE INDEX orders_by_subscription ON orders (subscription, created) WHERE subscription IS NOT NULL;
CREATE INDEX orders_by_customer ON orders (customer, created) WHERE customer IS NOT NULL;
CREATE INDEX orders_by_reference ON orders (reference, created) WHERE reference IS NOT NULL;
CREATE INDEX orders_by_client_reference ON orders (client_reference_id, created) WHERE client_reference_id IS NOT NULL;
CREATE INDEX orders_by_email ON orders (email_key, created) WHERE email_key IS NOT NULL;
CREATE INDEX orders_by_name ON orders (name_key) WHERE name_key IS NOT NULL;
CREATE INDEX orders_by_surname ON orders (surname_key) WHERE surname_key IS NOT NULL;

-- Running totals of orders, so that counts and charts never scan them.
CREATE TABLE daily_sales (
    day      INTEGER NOT NULL, -- days since 1970, in UTC
    currency TEXT NOT NULL,
    orders   INTEGER NOT NULL,
    net      INTEGER NOT NULL,
    PRIMARY KEY (day, currency)
) STRICT, WITHOUT ROWID;

CREATE TABLE subscriptions (
    sale                INTEGER PRIMARY KEY,
    id                  TEXT NOT NULL UNIQUE,
    status              TEXT NOT NULL,
    created             INTEGER NOT NULL,
    current_period_end  INTEGER NOT NULL,
    customer            TEXT,
    client_reference_id TEXT,
    email_key           TEXT,
    body                TEXT NOT NULL -- as the API shows it
) STRICT;
CREATE INDEX subscriptions_by_created ON subscriptions (created);
CREATE INDEX subscriptions_by_status ON subscriptions (status, created);
CREATE INDEX subscriptions_by_customer ON subscriptions (customer, created) WHERE customer IS NOT NULL;
CREATE INDEX subscriptions_by_client_reference ON subscriptions (client_reference_id, created) WHERE client_reference_id IS NOT NULL;
CREATE INDEX subscriptions_by_email ON subscriptions (email_key, created) WHERE email_key IS NOT NULL;
CREATE INDEX subscriptions_live ON subscriptions (current_period_end) WHERE status NOT IN ('canceled', 'incomplete_expired');

-- Catch-up's reads of subscriptions that were past their period's end.
CREATE TABLE rereads (
    subscription TEXT PRIMARY KEY,
    period_end   INTEGER NOT NULL,
    tries        INTEGER NOT NULL, -- for this period_end
    next_ms      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE unmatched_payments (
    sale      INTEGER PRIMARY KEY,
    created   INTEGER NOT NULL,
    email_key TEXT,
    body      TEXT NOT NULL -- as the API shows it
) STRICT;
CREATE INDEX unmatched_by_created ON unmatched_payments (created);
CREATE INDEX unmatched_by_email ON unmatched_payments (email_key, created) WHERE email_key IS NOT NULL;

-- What the shop's app is told. Rows are never deleted.
CREATE TABLE messages (
    seq        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    type       TEXT NOT NULL,
    sale       INTEGER NOT NULL,
    created_ms INTEGER NOT NULL,
    callback   TEXT NOT NULL, -- off, owed, sent or dismissed
    data       TEXT NOT NULL  -- the order or subscription as it then was
) STRICT;
CREATE INDEX messages_by_sale ON messages (sale);
CREATE INDEX messages_dismissed ON messages (seq) WHERE callback = 'dismissed';

CREATE TABLE mails (
    seq        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    sale       INTEGER,          -- null for the owner's digest
    amount     INTEGER NOT NULL, -- of a refund notice, in the order's currency
    created_ms INTEGER NOT NULL,
    state      TEXT NOT NULL     -- owed, sent, skipped or dismissed
) STRICT;
CREATE INDEX mails_by_sale ON mails (sale);

-- What the owner should look at.
CREATE TABLE alerts (
    id       TEXT PRIMARY KEY, -- kind:about
    kind     TEXT NOT NULL,
    about    TEXT NOT NULL,
    sale     INTEGER,
    text     TEXT NOT NULL,
    deadline INTEGER NOT NULL, -- 0 if none
    state    TEXT NOT NULL,    -- open, resolved or dismissed
    show_ms  INTEGER NOT NULL,
    mail_ms  INTEGER,          -- when to tell the owner; null once told, or if never
    mail     INTEGER           -- the digest that told of it
) STRICT, WITHOUT ROWID;
CREATE INDEX alerts_open ON alerts (kind, show_ms) WHERE state = 'open';
CREATE INDEX alerts_untold ON alerts (mail_ms) WHERE mail_ms IS NOT NULL;
CREATE INDEX alerts_by_mail ON alerts (mail) WHERE mail IS NOT NULL;
CREATE INDEX alerts_by_sale ON alerts (sale) WHERE sale IS NOT NULL;

-- Attempts, repeats and the owner's actions, for the timeline.
CREATE TABLE history (
    seq     INTEGER PRIMARY KEY,
    at_ms   INTEGER NOT NULL,
    topic   TEXT NOT NULL, -- a job's kind, or sale
    subject INTEGER NOT NULL,
    kind    TEXT NOT NULL, -- failed, sent, repeat or action
    text    TEXT NOT NULL
) STRICT;
CREATE INDEX history_by_subject ON history (topic, subject);

-- Whom the owner has erased, so that Stripe cannot bring their details back.
CREATE TABLE erasures (
    id TEXT PRIMARY KEY, -- the digest of a mail address, or a Stripe ID
    at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- +goose Down
-- There is no way down: restore a backup instead.
