#include "approval/gateway/decisions.h"

#include "approval/gateway/freezes.h"
#include "approval/gateway/listings.h"
#include "policy/grant_table.h"

#include <string.h>

#define PAGE_OF_REVISIONS 500

void decisions_announce(struct gateway *gateway, const json_t *request)
{
    database_run(gateway->database, "UPDATE sandboxes SET revision = revision + 1 WHERE instance = :instance",
                 request);
    database_run(gateway->database,
                 "UPDATE requests SET revision = (SELECT revision FROM sandboxes WHERE instance = :instance)"
                 "    WHERE request_id = :request_id",
                 request);
    api_request_notify(gateway, json_text(request, "instance"));
}

static void decide(struct api_request *errand, const json_t *request)
{
    json_t *values = json_pack("{ss ss ss}", "id", json_text(request, "request_id"), "decision",
                               json_text(errand->body, "decision"), "by", api_request_signature(errand));

    database_run(
        errand->gateway->database,
        "UPDATE requests SET decision = :decision, decided_by = :by, decided_at = now(), waiting = 0,"
        "    expires_at = iif(:decision = 'allow_temporary', now() + 1000 * temporary_grant_ttl, NULL)"
        "    WHERE request_id = :id",
        values);
    decisions_announce(errand->gateway, request);
    json_decref(values);
}

struct reply decisions_make(struct api_request *errand)
{
    const char *wanted = json_text(errand->body, "decision");

    if (decision_parse_kind(wanted) >= DECISION_REVOKE)
        return api_request_refuse(400, "bad_request",
                                  "decision must be deny, allow_temporary or allow_sandbox");
    if (!api_request_signature(errand))
        return api_request_refuse_signature();
    struct reply found = listings_request(errand);
    if (!found.body)
        return found;

    const char *status = json_text(found.body, "status");
    const char *made = json_text(found.body, "decision");
    struct reply reply;
    if (strcmp(status, "revoked") == 0) {
        reply = api_request_refuse(
            409, "conflict", "that request was decided, and then revoked. A new attempt raises a new one");
    } else if (made[0] && strcmp(made, wanted) != 0) {
        reply = api_request_refuse(
            409, "conflict", "that request is already decided: %s. To change it: postern revoke %.63s %s",
            made, json_text(found.body, "sandbox"), json_text(found.body, "host"));
    } else {
        if (!made[0])
            decide(errand, found.body);
        reply = listings_request(errand);
    }
    json_decref(found.body);
    return reply;
}

/* Expired grants count too, as connections may have outlived them. */
static json_t *take_back(struct gateway *gateway, const json_t *values)
{
    json_t *revoked =
        database_rows(gateway->database,
                      "UPDATE requests SET revoked_at = now(), revoked_by = :by"
                      "    WHERE host = :host AND port = coalesce(:port, port) AND decision IS NOT NULL"
                      "    AND revoked_at IS NULL AND instance IN (SELECT instance FROM sandboxes"
                      "        WHERE :sandbox IN (name, instance) AND token_digest IS NOT NULL)"
                      "    RETURNING request_id, instance, host, port, decision,"
                      "        instance IN (SELECT instance FROM connected WHERE has_called) AS connected",
                      values);

    for (size_t i = 0; i < json_array_size(revoked); i++) {
        json_t *request = json_array_get(revoked, i);
        json_object_set_new(request, "connected", json_boolean(json_number_at(request, "connected")));
        decisions_announce(gateway, request);
    }
    return revoked;
}

struct reply decisions_revoke(struct api_request *errand)
{
    const char *sandbox = json_text(errand->body, "sandbox");
    json_t *port = json_object_get(errand->body, "port");
    struct hostname host;

    if (!sandbox[0] || (port && !json_is_integer(port)) ||
        hostname_parse(slice_of(json_text(errand->body, "host")), &host) != HOSTNAME_VALID)
        return api_request_refuse(400, "bad_request",
                                  "a revocation needs sandbox, a host name, and perhaps port");
    if (!api_request_signature(errand))
        return api_request_refuse_signature();

    json_t *values = json_pack("{ss ss sO? ss}", "sandbox", sandbox, "host", host.text, "port", port, "by",
                               api_request_signature(errand));
    json_t *revoked = take_back(errand->gateway, values);
    json_decref(values);
    if (json_array_size(revoked) > 0)
        return api_request_answer(json_pack("{so}", "revoked", revoked));
    json_decref(revoked);
    return api_request_refuse(
        404, "not_found", "no running sandbox of that name has a grant or a denial for %.128s", host.text);
}

static json_int_t revision_of(struct database *database, const char *instance)
{
    json_t *values = json_pack("{ss}", "instance", instance);
    json_t *sandbox =
        database_row(database, "SELECT revision FROM sandboxes WHERE instance = :instance", values);
    json_int_t revision = json_number_at(sandbox, "revision");

    json_decref(sandbox);
    json_decref(values);
    return revision;
}

struct reply decisions_since(struct api_request *errand)
{
    struct database *database = errand->gateway->database;
    json_int_t latest = revision_of(database, errand->instance);
    uint64_t given = 0;

    if (!api_request_number(errand, "after", INT64_MAX, &given))
        return api_request_refuse(400, "bad_request", "after must be a revision");
    /* A revision from the future means that the database was restored from a backup. */
    json_int_t after = (json_int_t)given <= latest ? (json_int_t)given : 0;
    json_int_t through = latest - after > PAGE_OF_REVISIONS ? after + PAGE_OF_REVISIONS : latest;
    json_t *values =
        json_pack("{ss sI sI}", "instance", errand->instance, "after", after, "through", through);
    json_t *decisions = database_rows(
        database,
        "SELECT request_id, host, port, iif(revoked_at IS NULL, decision, 'revoke') AS decision,"
        "    min(temporary_grant_ttl, max(0, expires_at - now()) / 1000) AS seconds_left,"
        "    coalesce(revoked_by, decided_by) AS decided_by FROM requests"
        "    WHERE instance = :instance AND revision > :after AND revision <= :through ORDER BY revision",
        values);
    struct reply reply = api_request_answer(json_pack("{sI so so*}", "revision", through, "decisions",
                                                      decisions, "verdict", freezes_verdict(errand)));

    reply.has_no_news = (json_int_t)given == latest;
    json_decref(values);
    return reply;
}
