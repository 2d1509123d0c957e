#include "approval/gateway/reports.h"

#include "approval/client/messages.h"
#include "approval/gateway/decisions.h"
#include "approval/gateway/freezes.h"
#include "approval/gateway/host_facts.h"

/* A sidecar rounds a grant's time down, so it asks again a moment before the grant ends here. */
#define LAST_TIMESTAMP_MS 2000

static const char *find_fault(const json_t *body)
{
    const json_t *requests = json_object_get(body, "requests");
    const json_t *rules = json_object_get(body, "allow_domains");
    json_int_t ttl = json_number_at(body, "temporary_grant_ttl");
    struct grant_entry request;

    if (ttl < POLICY_GRANT_TTL_MIN || ttl > POLICY_GRANT_TTL_MAX)
        return "temporary_grant_ttl must be 30 to 3600";
    if (rules && (!json_is_array(rules) || json_array_size(rules) > MESSAGES_RULES_MAX))
        return "allow_domains must be a list of at most 1,000";
    if (!json_is_array(requests) || json_array_size(requests) > GRANT_TABLE_UNDECIDED_MAX)
        return "requests must be a list of at most 256";
    for (size_t i = 0; i < json_array_size(requests); i++) {
        if (!messages_read_request(json_array_get(requests, i), &request) ||
            !hostname_may_be_public(&request.host))
            return "each request needs request_id, a public host name, port, attempts and waiting";
    }
    return freezes_check(json_object_get(body, "frozen"));
}

/* A sidecar that has restarted may ask about a name that is decided. It is then told again. */
static bool is_decided(struct gateway *gateway, const json_t *values)
{
    database_run(
        gateway->database,
        "UPDATE requests SET expires_at = now() WHERE instance = :instance AND host = :host AND port = :port"
        "    AND expires_at BETWEEN now() AND now() + :moment",
        values);
    json_t *decided = database_row(gateway->database,
                                   "SELECT request_id, instance FROM stories WHERE instance = :instance"
                                   "    AND host = :host AND port = :port AND status = 'active'",
                                   values);
    if (!decided)
        return false;
    decisions_announce(gateway, decided);
    json_decref(decided);
    return true;
}

static void add(struct api_request *errand, const struct grant_entry *request, json_t *values)
{
    struct database *database = errand->gateway->database;
    const char *rule =
        host_facts_resembled_rule(&request->host, json_object_get(errand->body, "allow_domains"));

    json_object_set_new(values, "resembles", rule ? json_string(rule) : json_null());
    database_run(database,
                 "DELETE FROM requests WHERE instance = :instance AND host = :host AND port = :port"
                 "    AND decision IS NULL",
                 values);
    database_run(database,
                 "INSERT INTO requests (request_id, instance, host, port, resembles, attempts, waiting,"
                 "    temporary_grant_ttl, created_at)"
                 "    VALUES (:id, :instance, :host, :port, :resembles, :attempts, :waiting, :ttl, now())",
                 values);
    errand->gateway->has_changed = true;
}

/* An id keeps the sandbox and the name with which it first came. */
static void take(struct api_request *errand, const struct grant_entry *request)
{
    struct gateway *gateway = errand->gateway;
    json_t *values =
        json_pack("{ss ss ss si sI sI sO si}", "id", request->id.text, "instance", errand->instance, "host",
                  request->host.text, "port", request->port, "attempts", (json_int_t)request->attempts,
                  "waiting", (json_int_t)request->waiting, "ttl",
                  json_object_get(errand->body, "temporary_grant_ttl"), "moment", LAST_TIMESTAMP_MS);
    json_t *known = database_row(gateway->database, "SELECT 1 FROM requests WHERE request_id = :id", values);

    if (known)
        gateway->has_changed |=
            database_run(gateway->database,
                         "UPDATE requests SET attempts = :attempts, waiting = :waiting"
                         "    WHERE request_id = :id AND instance = :instance AND decision IS NULL"
                         "    AND (attempts, waiting) != (:attempts, :waiting)",
                         values) > 0;
    else if (!is_decided(gateway, values))
        add(errand, request, values);
    json_decref(known);
    json_decref(values);
}

/*
 * Those from before a sidecar's restart can still be decided, but nobody waits for them, and they give way.
 */
static void retire_unlisted(struct api_request *errand, const json_t *ids)
{
    char *listed = json_dumps(ids, JSON_COMPACT);
    json_t *values = json_pack("{ss ss si}", "instance", errand->instance, "listed", listed, "most",
                               GRANT_TABLE_UNDECIDED_MAX);

    errand->gateway->has_changed |=
        database_run(
            errand->gateway->database,
            "UPDATE requests SET waiting = 0 WHERE instance = :instance AND revision IS NULL AND waiting > 0"
            "    AND request_id NOT IN (SELECT value FROM json_each(:listed))",
            values) > 0;
    if (json_is_true(json_object_get(errand->body, "withdraw_others")))
        errand->gateway->has_changed |=
            database_run(errand->gateway->database,
                         "DELETE FROM requests WHERE instance = :instance AND revision IS NULL"
                         "    AND request_id NOT IN (SELECT value FROM json_each(:listed))",
                         values) > 0;
    database_run(errand->gateway->database,
                 "DELETE FROM requests WHERE rowid IN (SELECT rowid FROM requests"
                 "    WHERE instance = :instance AND revision IS NULL"
                 "    ORDER BY request_id IN (SELECT value FROM json_each(:listed)) DESC, rowid DESC"
                 "    LIMIT -1 OFFSET :most)",
                 values);
    json_decref(values);
    free(listed);
}

struct reply reports_take(struct api_request *errand)
{
    const json_t *requests = json_object_get(errand->body, "requests");
    const char *fault = find_fault(errand->body);
    struct grant_entry request;

    if (fault)
        return api_request_refuse(400, "bad_request", "%s", fault);
    json_t *ids = json_array();
    for (size_t i = 0; i < json_array_size(requests); i++) {
        INVARIANT(messages_read_request(json_array_get(requests, i), &request));
        take(errand, &request);
        json_array_append_new(ids, json_string(request.id.text));
    }
    retire_unlisted(errand, ids);
    freezes_take(errand, json_object_get(errand->body, "frozen"));
    json_decref(ids);
    return api_request_answer(json_object());
}
