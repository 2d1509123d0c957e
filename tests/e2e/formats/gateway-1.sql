-- A database as format 1 wrote it. The sidecar's token is 32 times the letter t.
PRAGMA application_id = 1347638350;
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE sandboxes (
    instance TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    token_digest TEXT UNIQUE,
    is_local INTEGER NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    seen_at INTEGER NOT NULL
) STRICT;
INSERT INTO sandboxes VALUES('aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa','job','sha256:8408c6d2a7b286b16d526315e5e8216cf36a7148cdbbd6e064762cd75ec5ae66',0,2,1798259230759);
CREATE TABLE requests (
    request_id TEXT PRIMARY KEY,
    instance TEXT NOT NULL REFERENCES sandboxes,
    host TEXT NOT NULL,
    port INTEGER NOT NULL,
    resembles TEXT,
    attempts INTEGER NOT NULL,
    waiting INTEGER NOT NULL,
    temporary_grant_ttl INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    decision TEXT,
    decided_by TEXT,
    decided_at INTEGER,
    expires_at INTEGER,
    revoked_by TEXT,
    revoked_at INTEGER,
    revision INTEGER
) STRICT;
INSERT INTO requests VALUES('e5b28356134530f2bcd16903c91602fa','aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa','granted.test',443,NULL,1,0,300,1798259230763,'allow_sandbox','operator',1798259230767,NULL,NULL,NULL,1);
INSERT INTO requests VALUES('f7866e5a31ad1f838efb398ce4b5c48f','aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa','denied.test',443,NULL,1,0,300,1798259230763,'deny','operator',1798259230770,NULL,NULL,NULL,2);
INSERT INTO requests VALUES('c294058da7a6a75e9e1c6e40488eeec8','aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa','pending.test',443,NULL,1,0,300,1798259230763,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE INDEX requests_by_name ON requests (instance, host, port);
CREATE INDEX requests_by_revision ON requests (instance, revision);
CREATE INDEX requests_by_decision ON requests (decided_at);
COMMIT;
