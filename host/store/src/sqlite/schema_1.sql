CREATE TABLE host (
    -- Counts the times that the store was opened. The count is that host's claim token.
    token INTEGER NOT NULL,
    -- The largest key of an erased run, so that none is used again. AUTOINCREMENT would write one
    -- more page for every start.
    erased INTEGER NOT NULL
) STRICT;
INSERT INTO host VALUES (0, 0);

CREATE TABLE entries (
    kind TEXT NOT NULL,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (kind, tenant, name)
) STRICT;

CREATE TABLE components (
    version TEXT PRIMARY KEY,
    bytes BLOB NOT NULL
) STRICT;

CREATE TABLE versions (
    tenant TEXT NOT NULL,
    app TEXT NOT NULL,
    version TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    manifest BLOB NOT NULL,
    PRIMARY KEY (tenant, app, version)
) STRICT;
CREATE INDEX versions_by_component ON versions (version);

-- Versions of apps and of graphs that nothing has asked for since a time.
CREATE TABLE idle_versions (
    tenant TEXT NOT NULL,
    app TEXT NOT NULL,
    version TEXT NOT NULL,
    -- Null once it has been collected.
    since INTEGER,
    PRIMARY KEY (tenant, app, version)
) STRICT, WITHOUT ROWID;

CREATE TABLE schedules (
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    revision BLOB NOT NULL,
    due INTEGER,
    value BLOB NOT NULL,
    PRIMARY KEY (tenant, name)
) STRICT;
CREATE INDEX schedules_by_due ON schedules (due) WHERE due IS NOT NULL;

CREATE TABLE apps (
    tenant TEXT NOT NULL,
    app TEXT NOT NULL,
    version TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (tenant, app)
) STRICT, WITHOUT ROWID;

CREATE TABLE graphs (
    tenant TEXT NOT NULL,
    app TEXT NOT NULL,
    version TEXT NOT NULL,
    name TEXT NOT NULL,
    component TEXT NOT NULL,
    -- Its places in the order in which the versions of its name were last stored and published.
    stored INTEGER NOT NULL,
    published INTEGER,
    document BLOB NOT NULL,
    PRIMARY KEY (tenant, app, version)
) STRICT;
CREATE INDEX graphs_by_name ON graphs (tenant, app, name, stored);

CREATE TABLE runs (
    key INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    id TEXT NOT NULL,
    generation INTEGER NOT NULL,
    run_id BLOB NOT NULL,
    chain BLOB NOT NULL,
    workflow TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    parent BLOB,
    created_at INTEGER NOT NULL,
    moments INTEGER NOT NULL,
    history_length INTEGER NOT NULL,
    history_bytes INTEGER NOT NULL,
    time INTEGER NOT NULL,
    status INTEGER NOT NULL,
    claim INTEGER,
    -- The largest integer while the run is claimed, so that one index finds those runs too.
    wake_at INTEGER,
    version TEXT NOT NULL,
    notes BLOB NOT NULL,
    closed_at INTEGER,
    outcome BLOB
) STRICT;
CREATE UNIQUE INDEX runs_by_id ON runs (tenant, id, generation);
CREATE INDEX runs_by_status ON runs (tenant, status);
CREATE INDEX runs_by_workflow ON runs (tenant, workflow, version, status);
CREATE INDEX runs_by_wake_at ON runs (tenant, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX runs_by_closed_at ON runs (tenant, closed_at) WHERE closed_at IS NOT NULL;

-- Runs that are gone, but may still have rows in the tables below.
CREATE TABLE erased (
    key INTEGER PRIMARY KEY,
    tenant TEXT NOT NULL,
    -- Set if the run was the last of its chain.
    chain BLOB
) STRICT;

CREATE TABLE history (
    run INTEGER NOT NULL,
    number INTEGER NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (run, number)
) STRICT;

CREATE TABLE snapshots (
    run INTEGER PRIMARY KEY,
    history_length INTEGER NOT NULL,
    version TEXT NOT NULL,
    bytes BLOB NOT NULL
) STRICT;

CREATE TABLE tasks (
    run INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    -- Both are set while the task is on offer to outside workers.
    tenant TEXT,
    queue TEXT,
    task BLOB NOT NULL,
    PRIMARY KEY (run, seq)
) STRICT;
CREATE INDEX tasks_on_offer ON tasks (tenant, queue) WHERE queue IS NOT NULL;

CREATE TABLE inbox (
    run INTEGER NOT NULL,
    place INTEGER NOT NULL,
    -- Whether the job is for whichever run holds the id, and so follows continue-as-new.
    follows INTEGER NOT NULL,
    time INTEGER NOT NULL,
    job BLOB NOT NULL,
    PRIMARY KEY (run, place)
) STRICT;

CREATE TABLE requests (
    chain BLOB NOT NULL,
    key TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    answer BLOB,
    PRIMARY KEY (chain, key)
) STRICT;

CREATE TABLE published (
    run INTEGER PRIMARY KEY,
    state BLOB NOT NULL
) STRICT;

CREATE TABLE attributes (
    run INTEGER NOT NULL,
    name TEXT NOT NULL,
    tenant TEXT NOT NULL,
    text TEXT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (run, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX attributes_by_text ON attributes (tenant, name, text, run);

CREATE TABLE logs (
    cursor INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    time INTEGER NOT NULL,
    source TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX logs_by_run ON logs (run);
