-- +goose Up

-- What each sale can be found by. The server fills this in the background, for an existing shop too.
CREATE TABLE search_entries (
    sale  INTEGER PRIMARY KEY,
    words TEXT NOT NULL -- folded, with a space between them
) STRICT;

-- The index of those words. Its rowid is the sale. With secure-delete, what is deleted is taken out of the
-- index at once, instead of being marked as deleted.
CREATE VIRTUAL TABLE search_index USING fts5 (tokens, content = '', columnsize = 0, detail = none, tokenize = ascii);
INSERT INTO search_index (search_index, rank) VALUES ('secure-delete', 1);

-- How far the index has come. A new sale lies beyond that, so making one writes nothing here.
CREATE TABLE search_progress (
    id        INTEGER PRIMARY KEY CHECK (id = 1),
    last_sale INTEGER NOT NULL
) STRICT;
INSERT INTO search_progress (id, last_sale) VALUES (1, 0);

-- The sales that have changed since they were indexed.
CREATE TABLE search_outdated (
    sale INTEGER PRIMARY KEY
) STRICT;

-- +goose StatementBegin
CREATE TRIGGER indexed_sale_changed AFTER UPDATE ON sales
WHEN new.seq <= (SELECT last_sale FROM search_progress WHERE id = 1) BEGIN
    INSERT INTO search_outdated (sale) VALUES (new.seq) ON CONFLICT DO NOTHING;
END;
-- +goose StatementEnd

-- The name_key and surname_key columns are no longer filled. They stay, as dropping them would rewrite every row.
DROP INDEX orders_by_name;
DROP INDEX orders_by_surname;

-- +goose Down
-- There is no way down: restore a backup instead.
