-- +goose Up

-- Each movement of money. The rows are derived from their sale, and the rebuild fills them in.
CREATE TABLE entries (
    sale           INTEGER NOT NULL,
    position       INTEGER NOT NULL, -- among the sale's entries, oldest first
    id             TEXT NOT NULL,    -- it holds one of the sale's Stripe IDs, by which it is found
    kind           TEXT NOT NULL,
    amount         INTEGER NOT NULL, -- signed
    amount_tax     INTEGER NOT NULL,
    currency       TEXT NOT NULL,
    at             INTEGER NOT NULL,
    source         TEXT NOT NULL,    -- the Stripe object that moved the money
    outside_stripe INTEGER NOT NULL,
    fee_since      INTEGER NOT NULL, -- while its fee is unknown, the earliest that Stripe can have booked it; else 0
    PRIMARY KEY (sale, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX entries_by_time ON entries (at);
CREATE INDEX entries_without_fee ON entries (fee_since) WHERE fee_since > 0;

-- Running totals of entries, so that charts never scan them. Every time zone's
-- midnight falls on a quarter of an hour, so these add up to the days of any zone.
CREATE TABLE entry_totals (
    quarter  INTEGER NOT NULL, -- quarters of an hour since 1970
    currency TEXT NOT NULL,
    entries  INTEGER NOT NULL,
    net      INTEGER NOT NULL, -- of all but fees
    fees     INTEGER NOT NULL,
    PRIMARY KEY (quarter, currency)
) STRICT, WITHOUT ROWID;

-- The number of orders, so that nothing has to count them.
CREATE TABLE order_count (
    id     INTEGER PRIMARY KEY CHECK (id = 1),
    orders INTEGER NOT NULL
) STRICT;
INSERT INTO order_count (id, orders) SELECT 1, count(*) FROM orders;

DROP TABLE daily_sales;

-- Triggers keep both, so they cannot drift from the rows and cost the writer no
-- statement of their own. Entries are inserted and deleted, and never updated.

-- +goose StatementBegin
CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
    INSERT INTO entry_totals (quarter, currency, entries, net, fees)
    VALUES (new.at / 900, new.currency, 1, new.amount * (new.kind <> 'fee'), new.amount * (new.kind = 'fee'))
    ON CONFLICT DO UPDATE SET entries = entries + 1, net = net + excluded.net, fees = fees + excluded.fees;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER entry_deleted AFTER DELETE ON entries BEGIN
    UPDATE entry_totals
    SET entries = entries - 1, net = net - old.amount * (old.kind <> 'fee'), fees = fees - old.amount * (old.kind = 'fee')
    WHERE quarter = old.at / 900 AND currency = old.currency;
    DELETE FROM entry_totals WHERE quarter = old.at / 900 AND currency = old.currency AND entries = 0;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER order_added AFTER INSERT ON orders BEGIN
    UPDATE order_count SET orders = orders + 1 WHERE id = 1;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER order_deleted AFTER DELETE ON orders BEGIN
    UPDATE order_count SET orders = orders - 1 WHERE id = 1;
END;
-- +goose StatementEnd

-- +goose Down
-- There is no way down: restore a backup instead.
