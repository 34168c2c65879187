-- +goose Up
CREATE TABLE backup_locations (
    organization text COLLATE "C" NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name         text COLLATE "C" NOT NULL,
    location     json NOT NULL,
    PRIMARY KEY (organization, name)
);

-- How the cluster's backups are doing. Which backups there are, only their locations know.
ALTER TABLE clusters ADD backups jsonb NOT NULL DEFAULT '{}';
