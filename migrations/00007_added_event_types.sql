-- +goose Up

-- The types of event that this shop began to act on through an upgrade. A new shop has none.
CREATE TABLE added_event_types (
    type      TEXT PRIMARY KEY,
    news_from INTEGER NOT NULL, -- catch-up takes in its earlier events without telling anyone
    caught_up INTEGER NOT NULL  -- catch-up has looked for those
) STRICT, WITHOUT ROWID;

INSERT INTO added_event_types (type, news_from, caught_up)
SELECT value, coalesce(shop.caught_up, unixepoch()), 0
FROM shop, json_each('[
    "credit_note.created", "credit_note.voided",
    "radar.early_fraud_warning.created", "radar.early_fraud_warning.updated",
    "customer.updated", "price.created", "price.updated", "product.created", "product.updated",
    "payment_link.updated"
]')
WHERE shop.installed IS NOT NULL;

-- +goose Down
-- There is no way down: restore a backup instead.
