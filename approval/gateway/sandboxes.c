#include "approval/gateway/sandboxes.h"

#include "approval/client/gateway_endpoint.h"
#include "audit/record.h"
#include "policy/grant_table.h"

#include <stdio.h>
#include <string.h>

#define SECOND ((json_int_t)1000)
#define HOUR (3600 * SECOND)
#define DAY (24 * HOUR)

#define GRACE (3 * SECOND)
#define GRACE_AT_START (8 * SECOND) /* longer than a courier's longest back-off */
#define HISTORY_KEPT (30 * DAY)
#define SILENCE_MAX (90 * DAY)
#define TOKEN_MIN 32

static bool is_made_of(const char *text, size_t least, size_t most, const char *alphabet)
{
    size_t length = strlen(text);

    return length >= least && length <= most && strspn(text, alphabet) == length;
}

static struct reply enrol(struct gateway *gateway, const json_t *values)
{
    /* Repeating an enrolment changes nothing. Any other would take over a sandbox's grants, or its token. */
    database_run(gateway->database,
                 "INSERT OR IGNORE INTO sandboxes (instance, name, token_digest, is_local, seen_at)"
                 "    VALUES (:instance, :name, :digest, :local, now())",
                 values);
    json_t *sandbox =
        database_row(gateway->database,
                     "SELECT instance, name FROM sandboxes"
                     "    WHERE instance = :instance AND name = :name AND token_digest = :digest",
                     values);
    gateway->has_changed = true;
    return sandbox ? api_request_answer(sandbox)
                   : api_request_refuse(409, "conflict",
                                        "the sandbox has ended, or its instance or token is taken");
}

struct reply sandboxes_enrol(struct api_request *errand)
{
    const char *name = json_text(errand->body, "name");
    const char *token = json_text(errand->body, "token");
    const json_t *is_local = json_object_get(errand->body, "local");
    struct request_id instance;

    if (!request_id_parse(slice_of(errand->subject), &instance))
        return api_request_refuse(400, "bad_request", "an instance is 32 hexadecimal digits, in lower case");
    if (!is_made_of(name, 1, SANDBOX_ID_MAX, ASCII_ALPHANUMERICS "._-"))
        return api_request_refuse(400, "bad_request",
                                  "name must be 1 to 128 letters, digits, dots, hyphens and underscores");
    if (!is_made_of(token, TOKEN_MIN, GATEWAY_TOKEN_MAX, GATEWAY_TOKEN_ALPHABET) ||
        (is_local && !json_is_boolean(is_local)))
        return api_request_refuse(400, "bad_request",
                                  "token must be one word of 32 to 512 characters, and local a boolean");

    json_t *values = json_pack("{ss ss ss sb}", "instance", instance.text, "name", name, "digest",
                               sha256_of(slice_of(token)).text, "local", json_is_true(is_local));
    struct reply reply = enrol(errand->gateway, values);
    json_decref(values);
    return reply;
}

static void end(struct gateway *gateway, const json_t *sandbox)
{
    database_run(gateway->database, "DELETE FROM requests WHERE instance = :instance AND decision IS NULL",
                 sandbox);
    database_run(gateway->database, "DELETE FROM freezes WHERE instance = :instance", sandbox);
    database_run(gateway->database, "DELETE FROM connected WHERE instance = :instance", sandbox);
    if (database_run(gateway->database, "UPDATE sandboxes SET token_digest = NULL WHERE instance = :instance",
                     sandbox))
        api_request_notify(gateway, json_text(sandbox, "instance"));
}

struct reply sandboxes_end(struct api_request *errand)
{
    struct request_id instance;

    if (!request_id_parse(slice_of(errand->subject), &instance))
        return api_request_refuse(400, "bad_request", "an instance is 32 hexadecimal digits, in lower case");
    json_t *sandbox = json_pack("{ss}", "instance", instance.text);
    end(errand->gateway, sandbox);
    return api_request_answer(sandbox);
}

bool sandboxes_identify(struct api_request *errand)
{
    json_t *values = json_pack("{ss}", "digest", errand->token.text);
    json_t *sandbox = database_row(errand->gateway->database,
                                   "SELECT instance FROM sandboxes WHERE token_digest = :digest", values);

    snprintf(errand->instance, sizeof errand->instance, "%s", json_text(sandbox, "instance"));
    json_decref(sandbox);
    json_decref(values);
    return errand->instance[0] != '\0';
}

void sandboxes_note_presence(const struct api_request *errand, unsigned held_seconds)
{
    struct database *database = errand->gateway->database;
    json_t *values = json_pack("{ss sI sI}", "instance", errand->instance, "until",
                               database->now + held_seconds * SECOND + GRACE, "stale", database->now - HOUR);

    errand->gateway->has_changed |=
        database_run(database, "INSERT OR IGNORE INTO connected VALUES (:instance, :until, 1)", values) > 0;
    database_run(database,
                 "UPDATE connected SET until = max(until, :until), has_called = 1 WHERE instance = :instance",
                 values);
    database_run(database,
                 "UPDATE sandboxes SET seen_at = now() WHERE instance = :instance AND seen_at < :stale",
                 values);
    json_decref(values);
}

void sandboxes_note_departure(const struct api_request *errand)
{
    struct database *database = errand->gateway->database;
    json_t *values = json_pack("{ss sI}", "instance", errand->instance, "until", database->now + GRACE);

    database_run(database, "UPDATE connected SET until = :until WHERE instance = :instance", values);
    json_decref(values);
}

void sandboxes_expect_all(struct gateway *gateway)
{
    json_t *values = json_pack("{sI}", "until", gateway->database->now + GRACE_AT_START);

    database_run(
        gateway->database,
        "INSERT INTO connected SELECT instance, :until, 0 FROM sandboxes WHERE token_digest IS NOT NULL",
        values);
    json_decref(values);
}

static void end_those_gone(struct gateway *gateway, const json_t *ages)
{
    json_t *doubtful = database_rows(gateway->database,
                                     "SELECT instance, seen_at < :silent AS is_silent FROM sandboxes"
                                     "    WHERE token_digest > '' AND (is_local OR seen_at < :silent)"
                                     "    AND instance NOT IN (SELECT instance FROM connected)",
                                     ages);

    for (size_t i = 0; i < json_array_size(doubtful); i++) {
        const json_t *sandbox = json_array_get(doubtful, i);
        if (json_number_at(sandbox, "is_silent") || !gateway->plan->is_alive(json_text(sandbox, "instance")))
            end(gateway, sandbox);
    }
    json_decref(doubtful);
}

/* A revocation stays until its sidecar has been back for it. */
static void prune(struct gateway *gateway, const json_t *ages)
{
    gateway->pruned_at = gateway->database->now;
    gateway->has_changed |=
        database_run(
            gateway->database,
            "DELETE FROM requests WHERE rowid IN (SELECT serial FROM stories JOIN sandboxes USING (instance)"
            "    WHERE status NOT IN ('pending', 'active') AND coalesce(revoked_at, decided_at) < :old"
            "    AND (token_digest IS NULL OR seen_at > coalesce(revoked_at + :day, 0)))",
            ages) > 0;
    database_run(gateway->database,
                 "DELETE FROM sandboxes WHERE token_digest IS NULL AND seen_at < :old"
                 "    AND instance NOT IN (SELECT instance FROM requests)",
                 ages);
}

void sandboxes_sweep(struct gateway *gateway)
{
    json_int_t now = gateway->database->now;
    json_t *ages =
        json_pack("{sI sI sI}", "silent", now - SILENCE_MAX, "old", now - HISTORY_KEPT, "day", DAY);

    gateway->has_changed |=
        database_run(gateway->database, "DELETE FROM connected WHERE until < now()", NULL) > 0;
    end_those_gone(gateway, ages);
    if (now - gateway->pruned_at > HOUR)
        prune(gateway, ages);
    json_decref(ages);
}
