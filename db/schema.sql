-- A tuning file, format 1. docs/database.md explains each column.
-- Nothing here needs a recent SQLite, so that the `sqlite3` of an old login node can read the file.

PRAGMA application_id = 1717990517; -- "fftu"
PRAGMA user_version = 1;

-- The recipe to use for a problem on a device model.
CREATE TABLE IF NOT EXISTS winners (
    arch          TEXT    NOT NULL CHECK (arch <> ''),
    model         TEXT    NOT NULL CHECK (model <> ''),
    compute_units INTEGER NOT NULL CHECK (compute_units > 0),
    driver        TEXT    NOT NULL,
    compiler      TEXT    NOT NULL,
    generator     INTEGER NOT NULL CHECK (generator >= 0),
    date          TEXT    NOT NULL CHECK (date GLOB '[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]'),
    problem       TEXT    NOT NULL,
    transform     TEXT    NOT NULL, -- the problem's kind, precision and lengths
    batch         INTEGER NOT NULL,
    regime        TEXT    NOT NULL,
    time_us       REAL    NOT NULL CHECK (time_us > 0),
    default_us    REAL             CHECK (default_us > 0), -- the plan that was in use before
    spread        REAL    NOT NULL CHECK (spread >= 0),    -- as a fraction of time_us
    effort        TEXT    NOT NULL CHECK (effort IN ('rapid', 'normal', 'exhaustive')),
    recipe        TEXT    NOT NULL,
    PRIMARY KEY (arch, problem, model)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS winners_nearby ON winners (arch, transform, regime, batch);

-- The time of one launch, which carries over to every problem that needs a launch of that shape.
CREATE TABLE IF NOT EXISTS kernels (
    arch          TEXT    NOT NULL CHECK (arch <> ''),
    model         TEXT    NOT NULL CHECK (model <> ''),
    compute_units INTEGER NOT NULL CHECK (compute_units > 0),
    driver        TEXT    NOT NULL,
    compiler      TEXT    NOT NULL,
    generator     INTEGER NOT NULL CHECK (generator >= 0),
    date          TEXT    NOT NULL CHECK (date GLOB '[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]'),
    shape         TEXT    NOT NULL,
    regime        TEXT    NOT NULL,
    bytes         INTEGER NOT NULL CHECK (bytes > 0),
    time_us       REAL    NOT NULL CHECK (time_us > 0),
    spread        REAL    NOT NULL CHECK (spread >= 0),
    leaves        TEXT    NOT NULL, -- the settings of each pass, with " | " between passes
    PRIMARY KEY (arch, shape, regime, model, leaves)
) WITHOUT ROWID;

-- Every candidate that was tried, whatever became of it.
CREATE TABLE IF NOT EXISTS measurements (
    arch          TEXT    NOT NULL CHECK (arch <> ''),
    model         TEXT    NOT NULL CHECK (model <> ''),
    compute_units INTEGER NOT NULL CHECK (compute_units > 0),
    driver        TEXT    NOT NULL,
    compiler      TEXT    NOT NULL,
    generator     INTEGER NOT NULL CHECK (generator >= 0),
    date          TEXT    NOT NULL CHECK (date GLOB '[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]'),
    problem       TEXT    NOT NULL,
    status        TEXT    NOT NULL CHECK (status <> ''), -- 'ok', 'called', 'compared', 'replaced', or a failure
    time_us       REAL             CHECK (time_us > 0),
    spread        REAL             CHECK (spread >= 0),
    samples       INTEGER NOT NULL CHECK (samples >= 0),
    detail        TEXT    NOT NULL,
    recipe        TEXT    NOT NULL
);
CREATE INDEX IF NOT EXISTS measurements_of_problem ON measurements (problem, time_us);

-- Corrections of the cost model, fitted to measurements. A file that has none may lack this table.
CREATE TABLE IF NOT EXISTS corrections (
    arch          TEXT    NOT NULL CHECK (arch <> ''),
    model         TEXT    NOT NULL CHECK (model <> ''),
    compute_units INTEGER NOT NULL CHECK (compute_units > 0),
    driver        TEXT    NOT NULL,
    compiler      TEXT    NOT NULL,
    generator     INTEGER NOT NULL CHECK (generator >= 0),
    date          TEXT    NOT NULL CHECK (date GLOB '[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]'),
    problems      INTEGER NOT NULL CHECK (problems > 0),
    measurements  INTEGER NOT NULL CHECK (measurements > 0),
    error         REAL    NOT NULL CHECK (error >= 0), -- on problems held out, as a fraction
    weights       TEXT    NOT NULL,
    PRIMARY KEY (arch, model)
);

-- What `tune calibrate` found out about a device model. A file that has none may lack this table.
CREATE TABLE IF NOT EXISTS calibrations (
    arch          TEXT    NOT NULL CHECK (arch <> ''),
    model         TEXT    NOT NULL CHECK (model <> ''),
    compute_units INTEGER NOT NULL CHECK (compute_units > 0),
    driver        TEXT    NOT NULL,
    compiler      TEXT    NOT NULL,
    generator     INTEGER NOT NULL CHECK (generator >= 0),
    date          TEXT    NOT NULL CHECK (date GLOB '[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]'),
    memory_rate   REAL    NOT NULL CHECK (memory_rate > 0), -- of a large copy, in GB/s
    cache_rate    REAL    NOT NULL CHECK (cache_rate > 0),  -- of one that fits the cache
    f32_rate      REAL    NOT NULL CHECK (f32_rate > 0),    -- multiply-adds a second, in units of 10^9
    f64_rate      REAL    NOT NULL CHECK (f64_rate > 0),
    pipelines     TEXT    NOT NULL CHECK (pipelines IN ('passed', 'failed', 'untried')),
    gain          REAL             CHECK (gain > 0), -- on problems held out; NULL until it has ended
    PRIMARY KEY (arch, model)
);

-- Another library's time for a problem, and ours beside it. A file that has none may lack this table.
CREATE TABLE IF NOT EXISTS peers (
    arch          TEXT    NOT NULL CHECK (arch <> ''),
    model         TEXT    NOT NULL CHECK (model <> ''),
    compute_units INTEGER NOT NULL CHECK (compute_units > 0),
    driver        TEXT    NOT NULL,
    compiler      TEXT    NOT NULL,
    generator     INTEGER NOT NULL CHECK (generator >= 0),
    date          TEXT    NOT NULL CHECK (date GLOB '[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]'),
    problem       TEXT    NOT NULL,
    peer          TEXT    NOT NULL CHECK (peer <> ''), -- the library's name
    peer_us       REAL    NOT NULL CHECK (peer_us > 0),
    time_us       REAL    NOT NULL CHECK (time_us > 0), -- of this recipe, timed in turn with the peer
    recipe        TEXT    NOT NULL,
    PRIMARY KEY (arch, problem, model, peer)
) WITHOUT ROWID;

-- Recipes from another library's tuning files. They have no time of ours.
CREATE TABLE IF NOT EXISTS imported (
    arch      TEXT    NOT NULL CHECK (arch <> ''),
    problem   TEXT    NOT NULL,
    transform TEXT    NOT NULL,
    batch     INTEGER NOT NULL,
    note      TEXT    NOT NULL,
    recipe    TEXT    NOT NULL,
    PRIMARY KEY (arch, problem)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS imported_by_transform ON imported (arch, transform);

-- Partial recipes for any node that meets a condition, tried from the lowest position up.
CREATE TABLE IF NOT EXISTS rules (
    arch      TEXT    NOT NULL CHECK (arch <> ''), -- a GLOB pattern
    position  INTEGER NOT NULL,
    condition TEXT    NOT NULL,
    recipe    TEXT    NOT NULL,
    note      TEXT    NOT NULL,
    PRIMARY KEY (arch, position, condition, recipe)
) WITHOUT ROWID;

-- Compiled kernels. The device runs them as they are, so trust this table like a library.
CREATE TABLE IF NOT EXISTS code (
    key      TEXT NOT NULL PRIMARY KEY, -- a hash of the source, the compiler and its options
    compiler TEXT NOT NULL,
    checksum TEXT NOT NULL,             -- SHA-256 of bytes
    bytes    BLOB NOT NULL
);

-- The code that each winner needs.
CREATE TABLE IF NOT EXISTS winner_code (
    arch    TEXT NOT NULL,
    problem TEXT NOT NULL,
    model   TEXT NOT NULL,
    recipe  TEXT NOT NULL,
    key     TEXT NOT NULL,
    PRIMARY KEY (arch, problem, model, recipe, key)
) WITHOUT ROWID;
