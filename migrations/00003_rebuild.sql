-- +goose Up

-- Why an ignored event is ignored, as a code. It takes the place of a sentence in outcome.
ALTER TABLE events ADD COLUMN ignored_for TEXT;
UPDATE events SET outcome = '', ignored_for = CASE
    WHEN outcome LIKE 'it comes from a connected account%' THEN 'connected_account'
    WHEN outcome LIKE 'it is a thin event%' THEN 'thin'
    WHEN outcome LIKE 'events of this type%' THEN 'type'
    WHEN outcome LIKE 'its object has no ID%' THEN 'no_id'
    WHEN outcome LIKE 'it is a test event%' THEN 'test_mode'
    WHEN outcome LIKE 'a Checkout Session in setup mode%' THEN 'setup'
    WHEN outcome LIKE 'the owner dismissed it%' THEN 'given_up'
    ELSE 'no_payment' END
WHERE state = 'ignored';

-- Set while a job that has outlived a restart is running. If it is still set at
-- the next start, the process died during that attempt.
ALTER TABLE jobs ADD COLUMN started INTEGER NOT NULL DEFAULT 0;

-- The settings that the ledger is derived by, as a server last started with them.
ALTER TABLE shop ADD COLUMN ignore_list TEXT; -- a JSON array
ALTER TABLE shop ADD COLUMN grace_ns INTEGER;

-- The rules that the ledger's rows were derived by, and the rebuild that is under way.
CREATE TABLE rebuild (
    id          INTEGER PRIMARY KEY CHECK (id = 1),
    rules       INTEGER NOT NULL, -- the version of the rules of the latest rebuild
    phase       TEXT NOT NULL,    -- what it is working through, or done
    position    INTEGER NOT NULL, -- the last key of that phase that is finished
    from_stripe INTEGER NOT NULL, -- it also reads each sale from Stripe
    missing     INTEGER NOT NULL  -- how many sales Stripe no longer has
) STRICT;
INSERT INTO rebuild (id, rules, phase, position, from_stripe, missing) VALUES (1, 1, 'done', 0, 0, 0);

-- +goose Down
-- There is no way down: restore a backup instead.
