CREATE TABLE store (
    format integer NOT NULL,
    -- Counts the changes to entries and to apps' current versions.
    revision bigint NOT NULL
);
INSERT INTO store VALUES (0, 0);

-- The last of those changes for each tenant, by which a node finds what to read again.
CREATE TABLE revisions (
    tenant text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL
);
CREATE INDEX revisions_in_order ON revisions (revision);

CREATE TABLE entries (
    tenant text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (kind, tenant, name)
);

CREATE TABLE components (
    version text COLLATE "C" PRIMARY KEY,
    bytes bytea NOT NULL
);

CREATE TABLE versions (
    tenant text COLLATE "C" NOT NULL,
    app text COLLATE "C" NOT NULL,
    version text COLLATE "C" NOT NULL,
    created_at bigint NOT NULL,
    manifest bytea NOT NULL,
    place bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (tenant, app, version)
);
CREATE INDEX versions_by_component ON versions (version);

-- Versions of apps and of graphs that nothing has asked for since a time.
CREATE TABLE idle_versions (
    tenant text COLLATE "C" NOT NULL,
    app text COLLATE "C" NOT NULL,
    version text COLLATE "C" NOT NULL,
    -- Null once it has been collected.
    since bigint,
    PRIMARY KEY (tenant, app, version)
);

CREATE TABLE apps (
    tenant text COLLATE "C" NOT NULL,
    app text COLLATE "C" NOT NULL,
    version text COLLATE "C" NOT NULL,
    since bigint NOT NULL,
    PRIMARY KEY (tenant, app)
);

CREATE TABLE graphs (
    tenant text COLLATE "C" NOT NULL,
    app text COLLATE "C" NOT NULL,
    version text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    component text COLLATE "C" NOT NULL,
    -- Its places in the order in which versions were last stored and published.
    stored bigint NOT NULL,
    published bigint,
    document bytea NOT NULL,
    PRIMARY KEY (tenant, app, version)
);
CREATE INDEX graphs_by_name ON graphs (tenant, app, name, stored);
CREATE SEQUENCE graph_places;

CREATE TABLE schedules (
    tenant text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    revision uuid NOT NULL,
    due bigint,
    value bytea NOT NULL,
    PRIMARY KEY (tenant, name)
);
CREATE INDEX schedules_by_due ON schedules (due) WHERE due IS NOT NULL;

-- The generation of the newest run under an id. An older run's generation is its key.
CREATE FUNCTION newest() RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT 9223372036854775807';

CREATE SEQUENCE run_keys;
CREATE TABLE runs (
    key bigint PRIMARY KEY,
    generation bigint NOT NULL,
    created_at bigint NOT NULL,
    moments bigint NOT NULL,
    history_length bigint NOT NULL,
    history_bytes bigint NOT NULL,
    time bigint NOT NULL,
    crashes bigint NOT NULL,
    -- 0 is running and 1 is blocked. Any other has closed.
    status bigint NOT NULL,
    -- The node that holds it. Its `wake_at` is then null.
    claim bigint,
    wake_at bigint,
    closed_at bigint,
    run_id uuid NOT NULL,
    chain uuid NOT NULL,
    can_go_on boolean NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    workflow text COLLATE "C" NOT NULL,
    version text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    parent bytea,
    notes bytea NOT NULL,
    outcome bytea
) WITH (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);
CREATE UNIQUE INDEX runs_by_id ON runs (tenant, id, generation);
CREATE INDEX runs_by_wake_at ON runs (tenant, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX runs_by_claim ON runs (claim) WHERE claim IS NOT NULL;
CREATE INDEX runs_by_closed_at ON runs (tenant, closed_at, key) WHERE closed_at IS NOT NULL;
-- These hold every run, but serve only a query that repeats their condition. Any index looks as
-- good as another while the table is small, and a plan made then outlasts that.
CREATE INDEX runs_by_status ON runs (tenant, status, key) WHERE created_at >= 0;
CREATE INDEX runs_by_workflow ON runs (tenant, workflow, version, status, key) WHERE created_at >= 0;

CREATE TABLE history (
    run bigint NOT NULL,
    number bigint NOT NULL,
    record bytea NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE snapshots (
    run bigint PRIMARY KEY,
    history_length bigint NOT NULL,
    version text NOT NULL,
    bytes bytea NOT NULL
);

CREATE SEQUENCE offer_places;
CREATE TABLE tasks (
    run bigint NOT NULL,
    seq bigint NOT NULL,
    -- These three are set while the task is on offer to outside workers.
    offered bigint,
    tenant text COLLATE "C",
    queue text COLLATE "C",
    task bytea NOT NULL,
    PRIMARY KEY (run, seq)
);
CREATE INDEX tasks_on_offer ON tasks (tenant, queue, offered) WHERE queue IS NOT NULL;

CREATE TABLE inbox (
    run bigint NOT NULL,
    place bigint NOT NULL,
    time bigint NOT NULL,
    -- Whether the job is for whichever run holds the id, and so follows continue-as-new.
    follows boolean NOT NULL,
    job bytea NOT NULL,
    PRIMARY KEY (run, place)
);

CREATE TABLE requests (
    chain uuid NOT NULL,
    key text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    answer bytea,
    PRIMARY KEY (chain, key)
);

CREATE TABLE published (
    run bigint PRIMARY KEY,
    state bytea NOT NULL
);

CREATE TABLE attributes (
    run bigint NOT NULL,
    name text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    -- Of the text that a filter matches, which may hold a NUL or be too long for an index.
    digest bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (run, name)
);
CREATE INDEX attributes_by_digest ON attributes (tenant, name, digest, run);

CREATE TABLE logs (
    run bigint NOT NULL,
    -- Drawn under the run's lock, so within a run this is the order of the commits.
    place bigint GENERATED ALWAYS AS IDENTITY,
    time bigint NOT NULL,
    source bytea NOT NULL,
    text bytea NOT NULL,
    PRIMARY KEY (run, place)
);

-- The nodes that have a lease. No run is claimed by any other.
CREATE SEQUENCE node_numbers;
CREATE TABLE nodes (
    token bigint PRIMARY KEY,
    -- New each time that the node gets a lease, as opposed to renewing one.
    term bigint NOT NULL DEFAULT nextval('node_numbers'),
    expires_at timestamptz NOT NULL,
    -- After a gap in its renewals, it dismisses no node until this time.
    judges_from timestamptz NOT NULL DEFAULT '-infinity'
);

-- What came of each node's last group of writes, for a node that did not get the answer.
CREATE TABLE groups (
    node bigint PRIMARY KEY,
    number bigint NOT NULL DEFAULT 0,
    -- For each write: its run's key, 0 if it is stale, or -1 if it needs a collected version.
    -- Null if the group was not committed, and never will be.
    keys bigint[],
    -- For each write: the runs that it created, which of its versions was collected, or when
    -- the next run is due.
    figures bigint[],
    -- The ids that were claimed, and by which write.
    claimed text[],
    claimed_by bigint[],
    -- A hash of the key that the node encrypts secrets under.
    key_hash bytea
);

-- What one node has to tell another. A letter stays until its recipient says that it has it.
CREATE TABLE letters (
    recipient bigint NOT NULL,
    number bigint GENERATED ALWAYS AS IDENTITY,
    sender bigint NOT NULL,
    -- Pairs a call and its answer. A letter without one says that the run's inbox has a job.
    ticket bigint,
    -- The run's address, which an answer lacks.
    tenant text,
    id text,
    body bytea,
    PRIMARY KEY (recipient, number)
);

-- Summed by tenant. Nodes write to different slots, so that their commits do not queue up here.
CREATE TABLE open_runs (
    tenant text COLLATE "C" NOT NULL,
    slot bigint NOT NULL,
    runs bigint NOT NULL,
    PRIMARY KEY (tenant, slot)
);

CREATE TABLE usage (
    tenant text COLLATE "C" PRIMARY KEY,
    cpu_micros bigint NOT NULL,
    activations bigint NOT NULL,
    attempts bigint NOT NULL,
    stored_bytes bigint NOT NULL
);

CREATE UNLOGGED TABLE starts (
    tenant text COLLATE "C" PRIMARY KEY,
    second bigint NOT NULL,
    starts bigint NOT NULL
);

-- How many of a quota's places each node has, and since when it has wanted one more.
CREATE UNLOGGED TABLE holdings (
    tenant text COLLATE "C" NOT NULL,
    quota text COLLATE "C" NOT NULL,
    node bigint NOT NULL,
    places bigint NOT NULL,
    waiting_since timestamptz,
    PRIMARY KEY (tenant, quota, node)
);
