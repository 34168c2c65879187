-- +goose Up
CREATE TABLE audit_events (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    time         timestamptz NOT NULL DEFAULT clock_timestamp(),
    type         text COLLATE "C" NOT NULL,
    organization text COLLATE "C" NOT NULL,
    actor        text NOT NULL,
    -- The actor without its kind, which is what people search for.
    actor_name   text COLLATE "C" NOT NULL,
    source       text NOT NULL,
    action       text NOT NULL,
    cluster      text COLLATE "C" NOT NULL,
    operation    text NOT NULL,
    rollout      text COLLATE "C" NOT NULL,
    outcome      text NOT NULL,
    message      text NOT NULL,
    -- Set for an event that may be noticed again, and is to be recorded once.
    key          text
);
CREATE UNIQUE INDEX audit_once ON audit_events (key) WHERE key IS NOT NULL;
CREATE INDEX audit_by_time ON audit_events (time, id);
CREATE INDEX audit_by_organization ON audit_events (organization, time, id);
CREATE INDEX audit_by_actor ON audit_events (organization, actor_name, time, id);
CREATE INDEX audit_by_type ON audit_events (organization, type, time, id);
CREATE INDEX audit_by_cluster ON audit_events (organization, cluster, time, id) WHERE cluster <> '';
CREATE INDEX audit_by_rollout ON audit_events (organization, rollout, time, id) WHERE rollout <> '';

ALTER TABLE operations ADD source text NOT NULL DEFAULT '';

CREATE TABLE webhooks (
    organization text COLLATE "C" NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name         text COLLATE "C" NOT NULL,
    webhook      json   NOT NULL,
    types        text[] NOT NULL,
    PRIMARY KEY (organization, name)
);

CREATE TABLE deliveries (
    organization text COLLATE "C" NOT NULL,
    webhook      text COLLATE "C" NOT NULL,
    event_id     bigint      NOT NULL REFERENCES audit_events ON DELETE CASCADE,
    id           uuid        NOT NULL DEFAULT gen_random_uuid(),
    state        text        NOT NULL DEFAULT 'pending',
    attempts     integer     NOT NULL DEFAULT 0,
    result       text        NOT NULL DEFAULT '',
    -- While an attempt runs, this is when it is taken to be lost.
    next_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (organization, webhook, event_id),
    FOREIGN KEY (organization, webhook) REFERENCES webhooks ON DELETE CASCADE
);
CREATE INDEX deliveries_due ON deliveries (organization, webhook, next_at) WHERE state = 'pending';
CREATE INDEX deliveries_by_event ON deliveries (event_id);

CREATE TABLE freezes (
    organization text COLLATE "C" NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name         text COLLATE "C" NOT NULL,
    declared     json        NOT NULL,
    from_time    timestamptz NOT NULL,
    until_time   timestamptz NOT NULL,
    PRIMARY KEY (organization, name)
);

CREATE TABLE rollouts (
    id           text COLLATE "C" PRIMARY KEY,
    organization text COLLATE "C" NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name         text COLLATE "C" NOT NULL,
    spec         json        NOT NULL,
    requester    text        NOT NULL,
    workflow_id  text        NOT NULL,
    -- Empty until the workflow has been seen to run.
    first_run_id text        NOT NULL,
    state        text        NOT NULL,
    message      text        NOT NULL DEFAULT '',
    wave         integer     NOT NULL,
    waves        json        NOT NULL,
    warnings     json,
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    ended_at     timestamptz,
    UNIQUE (organization, name)
);

CREATE TABLE rollout_members (
    rollout_id      text COLLATE "C" NOT NULL REFERENCES rollouts ON DELETE CASCADE,
    name            text COLLATE "C" NOT NULL,
    cluster_id      text COLLATE "C" NOT NULL,
    wave            integer     NOT NULL,
    state           text        NOT NULL,
    reason          text        NOT NULL,
    -- What the rollout changes in the cluster's file, and the exact version that it takes the cluster to.
    edits           json,
    version         text        NOT NULL,
    -- The latest update that was started for it, the ETag that this must find, and how many there have been.
    operation       text        NOT NULL DEFAULT '',
    etag            text        NOT NULL DEFAULT '',
    attempts        integer     NOT NULL DEFAULT 0,
    -- Set once it has failed: its update then runs although the file has the change.
    retried         boolean     NOT NULL DEFAULT false,
    unhealthy_since timestamptz,
    -- A member that waits is looked at again at not_before, or once its cluster has changed.
    not_before      timestamptz,
    updated_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (rollout_id, name)
);
CREATE INDEX rollout_members_by_state ON rollout_members (rollout_id, state, wave, name);
CREATE INDEX rollout_members_by_cluster ON rollout_members (cluster_id);

-- What rollouts and automatic patches have changed in clusters' files.
CREATE TABLE file_edits (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    cluster_id text COLLATE "C" NOT NULL REFERENCES clusters ON DELETE CASCADE,
    by         text NOT NULL,
    at         timestamptz NOT NULL DEFAULT clock_timestamp(),
    edits      json NOT NULL
);
CREATE INDEX file_edits_by_cluster ON file_edits (cluster_id, id);
