-- +goose Up

-- It has a row once any sale has declared a benefit, which switches the buyers' pages on.
CREATE TABLE benefits_declared (
    id INTEGER PRIMARY KEY CHECK (id = 1)
) STRICT;

-- For the limits on "Find my purchases".
CREATE INDEX mails_of_purchases ON mails (created_ms) WHERE kind = 'purchases';

-- The orders whose mail the owner has sent to another address, so that "Find my purchases" finds them by that one.
-- The ledger adds a row with the order's own, and the trigger deletes it with that.
CREATE TABLE corrected_emails (
    sale      INTEGER PRIMARY KEY,
    email_key TEXT NOT NULL
) STRICT;
CREATE INDEX corrected_emails_by_key ON corrected_emails (email_key);

-- +goose StatementBegin
CREATE TRIGGER corrected_email_deleted AFTER DELETE ON orders BEGIN
    DELETE FROM corrected_emails WHERE sale = old.sale;
END;
-- +goose StatementEnd

-- +goose Down
-- There is no way down: restore a backup instead.
