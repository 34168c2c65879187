-- +goose Up
-- The console's sessions, and the links that begin one. The browser has the key, and this table only its hash.
CREATE TABLE sessions (
    id         text COLLATE "C" PRIMARY KEY,
    link       boolean     NOT NULL,
    -- The credential, encrypted with the browser's key.
    sealed     bytea       NOT NULL,
    -- Set if the credential is an API token.
    token_id   text COLLATE "C" REFERENCES tokens ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);
CREATE INDEX sessions_by_token ON sessions (token_id);
