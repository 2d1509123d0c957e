#include "approval/gateway/listings.h"

#include "approval/gateway/host_facts.h"
#include "policy/grant_table.h"

#include <string.h>

#define ROWS_MAX 2000
#define HISTORY_ROWS 100
#define PREFIX_MIN 4

#define TIME(column) "strftime('%Y-%m-%dT%H:%M:%fZ', " column " / 1000.0, 'unixepoch') AS " column

/* clang-format off */
#define SELECT_REQUESTS \
    "SELECT request_id, sandbox, instance, connected, host, port, resembles, attempts, waiting, " \
    TIME("created_at") ", max(0, now() - created_at) / 1000 AS age_seconds, temporary_grant_ttl, status, " \
    "decision, decided_by, " TIME("decided_at") ", revoked_by, " TIME("revoked_at") ", " \
    "iif(status = 'active', (expires_at - now() + 999) / 1000, NULL) AS seconds_left FROM stories "
/* clang-format on */

static void make_boolean(json_t *row, const char *key)
{
    json_object_set_new(row, key, json_boolean(json_integer_value(json_object_get(row, key))));
}

static json_t *describe(struct api_request *errand, const char *sql, json_t *values)
{
    json_t *requests = database_rows(errand->gateway->database, sql, values);

    for (size_t i = 0; i < json_array_size(requests); i++) {
        make_boolean(json_array_get(requests, i), "connected");
        host_facts_add(json_array_get(requests, i));
    }
    json_decref(values);
    return requests;
}

/* `sql` takes :sandbox, :limit and :per_sandbox, as far as it wants them. */
static struct reply list(struct api_request *errand, const char *sql, uint64_t limit)
{
    struct slice sandbox = api_request_parameter(errand, "sandbox");
    uint64_t per_sandbox = GRANT_TABLE_UNDECIDED_MAX;

    if (slice_span(sandbox, ASCII_ALPHANUMERICS "._-") < sandbox.length)
        return api_request_refuse(400, "bad_request", "sandbox must be a sandbox's name or instance");
    if (!api_request_number(errand, "limit", ROWS_MAX, &limit) ||
        !api_request_number(errand, "per_sandbox", ROWS_MAX, &per_sandbox))
        return api_request_refuse(400, "bad_request", "limit and per_sandbox must be numbers up to %d",
                                  ROWS_MAX);

    json_t *requests = describe(errand, sql,
                                json_pack("{ss% sI sI}", "sandbox", sandbox.data, sandbox.length, "limit",
                                          (json_int_t)limit + 1, "per_sandbox", (json_int_t)per_sandbox));
    bool has_more = json_array_remove(requests, limit) == 0;
    return api_request_answer(json_pack("{so sb}", "requests", requests, "more", has_more));
}

/* Each sandbox's first comes before any sandbox's second, so that none can crowd the others out. */
struct reply listings_requests(struct api_request *errand)
{
    return list(
        errand,
        SELECT_REQUESTS
        "JOIN (SELECT requests.rowid AS serial,"
        "    row_number() OVER (PARTITION BY instance ORDER BY requests.rowid) AS place"
        "    FROM connected CROSS JOIN sandboxes USING (instance) CROSS JOIN requests USING (instance)"
        "    WHERE requests.revision IS NULL AND :sandbox IN ('', name, instance)) USING (serial)"
        "    WHERE place <= :per_sandbox ORDER BY place, serial LIMIT :limit",
        ROWS_MAX);
}

struct reply listings_grants(struct api_request *errand)
{
    return list(errand,
                SELECT_REQUESTS
                "WHERE stories.decided_at > 0 AND status = 'active' AND :sandbox IN ('', sandbox, instance)"
                "    ORDER BY decision = 'deny', stories.decided_at DESC LIMIT :limit",
                ROWS_MAX);
}

struct reply listings_history(struct api_request *errand)
{
    return list(errand,
                SELECT_REQUESTS "WHERE stories.decided_at > 0 AND :sandbox IN ('', sandbox, instance)"
                                "    ORDER BY stories.decided_at DESC LIMIT :limit",
                HISTORY_ROWS);
}

struct reply listings_request(struct api_request *errand)
{
    const char *prefix = errand->subject;

    if (strlen(prefix) < PREFIX_MIN || strspn(prefix, "0123456789abcdef") < strlen(prefix))
        return api_request_refuse(400, "bad_request",
                                  "an id is 32 hexadecimal digits, or at least the first %d", PREFIX_MIN);
    json_t *matches =
        describe(errand, SELECT_REQUESTS "WHERE request_id BETWEEN :prefix AND :prefix || 'g' LIMIT 2",
                 json_pack("{ss}", "prefix", prefix));
    size_t count = json_array_size(matches);
    json_t *request = count == 1 ? json_incref(json_array_get(matches, 0)) : NULL;

    json_decref(matches);
    if (count > 1)
        return api_request_refuse(409, "ambiguous", "several requests' ids start with %s: give more of it",
                                  prefix);
    return request ? api_request_answer(request)
                   : api_request_refuse(404, "not_found",
                                        "there is no request %.32s: its sandbox may have ended", prefix);
}

struct reply listings_sandboxes(struct api_request *errand)
{
    json_t *sandboxes = database_rows(errand->gateway->database,
                                      "SELECT instance, name, is_local AS local,"
                                      "    instance IN (SELECT instance FROM connected) AS connected,"
                                      "    (SELECT count(*) FROM requests WHERE instance = sandboxes.instance"
                                      "        AND requests.revision IS NULL) AS undecided"
                                      "    FROM sandboxes WHERE token_digest > '' ORDER BY name",
                                      NULL);

    for (size_t i = 0; i < json_array_size(sandboxes); i++) {
        make_boolean(json_array_get(sandboxes, i), "local");
        make_boolean(json_array_get(sandboxes, i), "connected");
    }
    return api_request_answer(json_pack("{so}", "sandboxes", sandboxes));
}

struct reply listings_changes(struct api_request *errand)
{
    uint64_t after = 0;

    if (!api_request_number(errand, "after", INT64_MAX, &after))
        return api_request_refuse(400, "bad_request", "after must be a revision");
    struct reply reply = api_request_answer(json_pack("{sI}", "revision", errand->gateway->revision));
    reply.has_no_news = (json_int_t)after == errand->gateway->revision;
    return reply;
}

struct reply listings_gateway(struct api_request *errand)
{
    (void)errand;
    return api_request_answer(json_pack("{ss}", "version", POSTERN_VERSION));
}
