-- +goose Up

-- An urgent job is one that a buyer is waiting for. It does not queue behind the others.
ALTER TABLE jobs ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
CREATE INDEX jobs_urgent ON jobs (kind, run_ms) WHERE state = 'ready' AND urgent;
