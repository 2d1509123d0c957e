#include "sandbox/log/refusals.h"

#include "audit/entry.h"
#include "base/json.h"

struct collector {
    const struct sandbox_state *state;
    struct refusals refusals;
};

static const char *copy_text(const json_t *record, const char *key)
{
    return arena_string(json_text(record, key));
}

static struct slice method_of(const struct audit_entry *entry)
{
    return entry_has(entry, FIELD_EVENT, "request") ? entry->fields[FIELD_METHOD] : slice_of("");
}

/* Each path has a card of its own, and a name has only one. */
static bool belongs_to(const struct refusals_row *row, const struct audit_entry *entry)
{
    return entry_has(entry, FIELD_HOST, row->host) && entry_has(entry, FIELD_REASON, row->reason_word) &&
           entry_number(entry, FIELD_PORT) == row->port && slice_equals(method_of(entry), row->method) &&
           entry_has(entry, FIELD_PATH, row->path) &&
           (!row->method[0] || entry_has(entry, FIELD_REQUEST_ID, row->request_id));
}

static struct refusals_row row_of(const struct audit_entry *entry)
{
    json_t *record = json_loadb(entry->json.data, entry->json.length, JSON_DISABLE_EOF_CHECK, NULL);
    struct refusals_row row = {
        .host = arena_copy(entry->fields[FIELD_HOST]),
        .port = (uint16_t)entry_number(entry, FIELD_PORT),
        .method = arena_copy(method_of(entry)),
        .path = arena_copy(entry->fields[FIELD_PATH]),
        .reason_word = arena_copy(entry->fields[FIELD_REASON]),
        .reason = reason_named(entry->fields[FIELD_REASON]),
        .was_cut = entry_is_cut(entry),
        .is_of_a_service = json_object_get(record, "service") != NULL,
        .detail = copy_text(record, "detail"),
        .request_id = copy_text(record, "request_id"),
        .rule = copy_text(record, "rule"),
        .address = copy_text(record, "address"),
        .address_class = copy_text(record, "address_class"),
        .answers = copy_text(record, "answers"),
    };

    json_decref(record);
    return row;
}

static void count_refusal(struct refusals *refusals, const struct audit_entry *entry)
{
    struct refusals_row *row = refusals->rows;

    refusals->has_requests |= entry_has(entry, FIELD_EVENT, "request");
    for (; row < refusals->rows + refusals->row_count; row++) {
        if (belongs_to(row, entry)) {
            row->count++;
            return;
        }
    }
    if (refusals->row_count == REFUSALS_ROWS_MAX) {
        refusals->without_a_row++;
        return;
    }
    *row = row_of(entry);
    row->count = 1;
    refusals->row_count++;
}

static void note_host_port(struct refusals *refusals, uint16_t port)
{
    for (size_t i = 0; i < refusals->host_port_count; i++) {
        if (refusals->host_ports[i] == port)
            return;
    }
    if (refusals->host_port_count < COUNT_OF(refusals->host_ports))
        refusals->host_ports[refusals->host_port_count++] = port;
}

static bool is_quiet(const struct sandbox_state *state, const struct audit_entry *entry)
{
    struct arena_mark mark = arena_mark();
    bool is_listed = string_list_has(state->quiet_rules, row_of(entry).rule);

    arena_release(mark);
    return is_listed;
}

static void take_line(const char *line, void *context)
{
    struct collector *collector = context;
    struct audit_entry entry;

    if (entry_parse(slice_trim(slice_of(line)), &entry) > ENTRY_AFTER_A_TORN_ONE ||
        !entry_has(&entry, FIELD_INSTANCE, collector->state->instance))
        return;
    enum reason reason = reason_named(entry.fields[FIELD_REASON]);
    bool is_egress = entry_has(&entry, FIELD_EVENT, "egress");
    bool is_request = entry_has(&entry, FIELD_EVENT, "request");

    if (is_request && !collector->refusals.misplaced_secret &&
        entry.fields[FIELD_MISPLACED_SECRET].length > 0)
        collector->refusals.misplaced_secret = arena_copy(entry.fields[FIELD_MISPLACED_SECRET]);
    /* A client that opens a connection and then leaves has not been refused anything. */
    if (reason == REASON_CLIENT_CLOSED || reason == REASON_SHUTTING_DOWN ||
        ((reason == REASON_DENIED_BY_RULE || reason == REASON_REQUEST_DENIED) &&
         is_quiet(collector->state, &entry)))
        return;
    if (entry_has(&entry, FIELD_EVENT, "gap"))
        collector->refusals.unwritten += entry_number(&entry, FIELD_LOST);
    else if (entry_has(&entry, FIELD_EVENT, "loopback_refused"))
        note_host_port(&collector->refusals, (uint16_t)entry_number(&entry, FIELD_PORT));
    else if (((is_egress || is_request) && entry.fields[FIELD_REASON].length > 0) || entry_is_cut(&entry))
        count_refusal(&collector->refusals, &entry);
    else if (is_egress && entry_has(&entry, FIELD_WOULD_DENY, "true"))
        collector->refusals.learned++;
    else if (is_request && entry_has(&entry, FIELD_WOULD_DENY, "true"))
        collector->refusals.learned_requests++;
}

struct refusals refusals_collect(struct log_tail *tail, const struct sandbox_state *state)
{
    struct collector collector = {state};

    log_tail_finish(tail, take_line, &collector);
    return collector.refusals;
}
