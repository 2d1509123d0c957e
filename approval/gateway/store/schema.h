/* The tables of the gateway's database. Times are milliseconds since 1970. */
#pragma once

/* Each takes a database from the version that is its index to the next. A released one never changes. */
static const char *const schema_migrations[] = {
    "CREATE TABLE sandboxes ("
    "    instance TEXT PRIMARY KEY,"
    "    name TEXT NOT NULL,"
    "    token_digest TEXT UNIQUE," /* NULL once it has ended */
    "    is_local INTEGER NOT NULL,"
    "    revision INTEGER NOT NULL DEFAULT 0," /* counts its decisions and revocations */
    "    seen_at INTEGER NOT NULL"
    ") STRICT;"
    "CREATE TABLE requests ("
    "    request_id TEXT PRIMARY KEY,"
    "    instance TEXT NOT NULL REFERENCES sandboxes,"
    "    host TEXT NOT NULL,"
    "    port INTEGER NOT NULL,"
    "    resembles TEXT,"
    "    attempts INTEGER NOT NULL,"
    "    waiting INTEGER NOT NULL,"
    "    temporary_grant_ttl INTEGER NOT NULL,"
    "    created_at INTEGER NOT NULL,"
    "    decision TEXT,"
    "    decided_by TEXT,"
    "    decided_at INTEGER,"
    "    expires_at INTEGER,"
    "    revoked_by TEXT,"
    "    revoked_at INTEGER,"
    "    revision INTEGER" /* its sandbox's, when it was last queued for the sidecar */
    ") STRICT;"
    "CREATE INDEX requests_by_name ON requests (instance, host, port);"
    "CREATE INDEX requests_by_revision ON requests (instance, revision);"
    "CREATE INDEX requests_by_decision ON requests (decided_at);",

    "CREATE TABLE freezes ("
    "    instance TEXT PRIMARY KEY REFERENCES sandboxes,"
    "    freeze_id TEXT NOT NULL,"
    "    violations INTEGER NOT NULL,"
    "    trail TEXT NOT NULL," /* JSON */
    "    verdict TEXT,"
    "    decided_by TEXT"
    ") STRICT;",

    "CREATE TABLE clock (" /* one moment on two clocks, in at most one row */
    "    boot_id TEXT NOT NULL,"
    "    uptime INTEGER NOT NULL," /* milliseconds since that boot */
    "    time INTEGER NOT NULL"
    ") STRICT;"
    "CREATE INDEX requests_by_expiry ON requests (expires_at);"
    "ALTER TABLE requests ADD COLUMN method TEXT;" /* both NULL for a whole host */
    "ALTER TABLE requests ADD COLUMN path TEXT;",

    "CREATE TABLE users ("
    "    name TEXT PRIMARY KEY COLLATE NOCASE,"
    "    token_digest TEXT NOT NULL UNIQUE,"
    "    roles INTEGER NOT NULL," /* see roles.h */
    "    created_at INTEGER NOT NULL"
    ") STRICT;"
    "ALTER TABLE sandboxes ADD COLUMN owner TEXT NOT NULL DEFAULT 'operator' COLLATE NOCASE;"
    "ALTER TABLE sandboxes ADD COLUMN enrolled_at INTEGER;"
    "ALTER TABLE sandboxes ADD COLUMN facts TEXT;" /* JSON, as its sidecar gave it */
    "ALTER TABLE sandboxes ADD COLUMN stopped_by TEXT;"
    "CREATE INDEX sandboxes_by_owner ON sandboxes (owner);"
    "CREATE INDEX requests_undecided ON requests (instance) WHERE revision IS NULL;",
};

/* What lasts only as long as the process. */
static const char schema_temporary[] =
    "CREATE TEMP TABLE connected (instance TEXT PRIMARY KEY, until INTEGER NOT NULL,"
    "    has_called INTEGER NOT NULL) WITHOUT ROWID;" /* false if only expected after a restart */
    "CREATE TEMP TABLE traffic (instance TEXT PRIMARY KEY, traffic TEXT, batch_id TEXT," /* of its last
                                                                                            summary */
    "    busy_until INTEGER NOT NULL) WITHOUT ROWID;"
    "CREATE TEMP TABLE grants_in_use (instance TEXT, request_id TEXT, connections INTEGER NOT NULL,"
    "    PRIMARY KEY (instance, request_id)) WITHOUT ROWID;"
    "CREATE TEMP VIEW request_status AS SELECT requests.*, requests.rowid AS serial, name AS sandbox, owner,"
    "    coalesce((SELECT connections FROM grants_in_use WHERE grants_in_use.instance = requests.instance"
    "        AND grants_in_use.request_id = requests.request_id), 0) AS open_connections,"
    "    CASE WHEN decision IS NULL THEN 'pending'"
    "         WHEN revoked_at IS NOT NULL THEN 'revoked'"
    "         WHEN expires_at <= now() THEN 'expired'"
    "         WHEN decision = 'allow_once' THEN 'once'" /* only the sidecar knows whether it has been used */
    "         WHEN token_digest IS NULL THEN 'ended'"
    "         ELSE 'active' END AS status,"
    "    instance IN (SELECT instance FROM connected) AS connected"
    "    FROM requests JOIN sandboxes USING (instance);";
