-- +goose Up

-- The orders that wait to be shipped. The ledger adds a row with the order's own, and the trigger deletes it with that.
CREATE TABLE parcels (
    sale      INTEGER PRIMARY KEY,
    paid_at   INTEGER NOT NULL,
    set_aside INTEGER NOT NULL -- the owner took it off the list
) STRICT;
CREATE INDEX parcels_by_paid_at ON parcels (paid_at) WHERE NOT set_aside;

-- +goose StatementBegin
CREATE TRIGGER parcel_deleted AFTER DELETE ON orders BEGIN
    DELETE FROM parcels WHERE sale = old.sale;
END;
-- +goose StatementEnd

-- +goose Down
-- There is no way down: restore a backup instead.
