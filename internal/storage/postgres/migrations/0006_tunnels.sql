-- +goose Up
-- Which replicas of the API hold tunnels of each cluster, or last did.
CREATE TABLE tunnels (
    cluster_id text COLLATE "C" NOT NULL,
    -- The address at which the other replicas reach it.
    replica    text        NOT NULL,
    open       boolean     NOT NULL,
    -- When the site last connected after an absence, and when the replica last said that it holds any.
    back_at    timestamptz NOT NULL,
    seen_at    timestamptz NOT NULL,
    PRIMARY KEY (cluster_id, replica)
);
