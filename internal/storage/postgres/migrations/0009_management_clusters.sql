-- +goose Up
CREATE TABLE management_clusters (
    name         text COLLATE "C" PRIMARY KEY,
    -- The cluster itself has this in a Secret, by which it is known at any address.
    id           text        NOT NULL UNIQUE,
    -- The home has Slipway's secrets and the pools of hosts. Nothing there may change until frozen_until.
    home         boolean     NOT NULL DEFAULT false,
    frozen_until timestamptz NOT NULL DEFAULT 'epoch',
    capacity     integer     NOT NULL DEFAULT 1000,
    hosts_url    text        NOT NULL DEFAULT '',
    -- Set if it is one of Slipway's own clusters. With follows, its credential is a copy of that cluster's.
    cluster_id   text COLLATE "C" NOT NULL DEFAULT '',
    follows      boolean     NOT NULL DEFAULT false,
    drain        json,
    created_at   timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX management_clusters_home ON management_clusters (home) WHERE home;
INSERT INTO management_clusters (name, id, home) VALUES ('default', gen_random_uuid(), true);

ALTER TABLE organizations ADD COLUMN management_cluster text COLLATE "C" REFERENCES management_clusters ON DELETE SET NULL;
ALTER TABLE operations ADD COLUMN turn_at text COLLATE "C" NOT NULL DEFAULT 'default';
ALTER TABLE clusters ADD COLUMN management text COLLATE "C" NOT NULL DEFAULT 'default';
CREATE INDEX clusters_by_management ON clusters (management) WHERE deleted_at IS NULL;
CREATE UNIQUE INDEX clusters_adopted ON clusters ((resolved->>'adoptedIn'), name, management)
    WHERE deleted_at IS NULL AND resolved->>'adoptedIn' IS NOT NULL;
