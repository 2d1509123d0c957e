#include "sandbox/supervisor/operations.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "sandbox/control/operation.h"
#include "sandbox/supervisor/tripwire.h"

struct operation_request {
    const char *name;
    const char *reason;         /* why it is refused; NULL if it may go ahead */
    struct string_list subject; /* the command, or the path; never empty */
    const char *rule;           /* the text of block_if_contains that the command has */
};

/* A copy in which each run of white space is one space. */
static const char *squeeze_spaces(const char *text)
{
    char *copy = arena_string(text);
    char *end = copy;

    for (; *text; text++) {
        if (!isspace((unsigned char)*text))
            *end++ = *text;
        else if (end == copy || end[-1] != ' ')
            *end++ = ' ';
    }
    *end = '\0';
    return copy;
}

/* With a space at either end of the command, "sudo " finds a lone `sudo`, and " dd " a first word. */
static const char *find_blocked_text(struct string_list blocked, struct string_list command)
{
    const char *text = squeeze_spaces(arena_format(" %s ", string_list_join(command, " ")));

    for (size_t i = 0; i < blocked.count; i++) {
        if (strstr(text, squeeze_spaces(blocked.items[i])))
            return blocked.items[i];
    }
    return NULL;
}

static void describe(const struct supervisor *supervisor, const struct operation_state *operation,
                     const struct operation_request *request, struct audit_record *record)
{
    struct slice first = slice_of(request->subject.items[0]);
    struct string_list arguments = {request->subject.items + 1, request->subject.count - 1};

    log_writer_begin(&supervisor->log, record, operation->command ? "exec" : "file");
    audit_record_text(record, "decision", request->reason ? "deny" : "allow");
    if (request->reason)
        audit_record_text(record, "reason", request->reason);
    if (request->rule)
        audit_record_text(record, "rule", request->rule);
    if (!operation->command) {
        audit_record_text(record, "operation", request->name);
        audit_record_rest(record, "path", first);
        return;
    }
    audit_record_number(record, "command", operation->command);
    audit_record_bytes(record, "program", first);
    if (supervisor->sandbox->spec->settings.audits_arguments)
        audit_record_rest(record, "arguments", slice_of(string_list_join(arguments, " ")));
}

/* Returns 0, or the errno of the log. A refusal may freeze the sandbox. */
static int log_request(struct supervisor *supervisor, const struct operation_state *operation,
                       const struct operation_request *request)
{
    struct audit_record record;

    file_watch_catch_up(&supervisor->files);
    describe(supervisor, operation, request, &record);
    struct slice line = audit_record_end(&record);
    int log_errno =
        log_writer_add(&supervisor->log, line, request->reason ? LOG_REFUSAL : LOG_FREE) ? 0 : errno;

    if (request->reason) {
        json_t *parsed = json_loadb(line.data, line.length, 0, NULL);
        tripwire_note(supervisor, parsed);
        json_decref(parsed);
    }
    return log_errno;
}

static enum control_type judge(struct supervisor *supervisor, struct operation_state *operation,
                               struct operation_request *request, struct error *error)
{
    bool is_command = strcmp(request->name, OPERATION_EXEC) == 0;

    operation->command = is_command ? ++supervisor->commands : 0;
    if (supervisor->freeze)
        request->reason = reason_facts(REASON_FROZEN)->word;
    else if (is_command)
        request->rule = find_blocked_text(supervisor->sandbox->spec->settings.blocked, request->subject);
    if (request->rule)
        request->reason = OPERATION_BLOCKED_COMMAND;

    int log_errno = log_request(supervisor, operation, request);
    if (request->rule) {
        error_add(error, "the command was not run: it contains \"%.200s\", which the policy blocks%s",
                  request->rule, supervisor->freeze ? ". The sandbox is now frozen" : "");
        return CONTROL_BLOCKED;
    }
    if (supervisor->freeze)
        error_add(error, "%s", tripwire_explain(supervisor).text);
    else if (log_errno)
        error_add(error, "this was not run, because the audit log cannot be written: %s",
                  strerror(log_errno));
    return error_is_set(error) ? CONTROL_FAILED : CONTROL_DONE;
}

enum control_type operations_begin(struct supervisor *supervisor, struct operation_state *operation,
                                   const json_t *fields, struct error *error)
{
    const json_t *subject = json_object_get(fields, "subject");
    struct operation_request request = {.name = json_text(fields, "operation"),
                                        .reason = json_string_value(json_object_get(fields, "reason"))};

    for (size_t i = 0; i < json_array_size(subject); i++)
        STRING_LIST_ADD(&request.subject, json_to_bytes(json_array_get(subject, i)));
    if (request.subject.count == 0) {
        error_add(error, "the operation has no command or path");
        return CONTROL_FAILED;
    }
    enum control_type answer = judge(supervisor, operation, &request, error);
    operation->is_admitted = answer == CONTROL_DONE;
    operation->began_at = clock_ms(CLOCK_BOOTTIME);
    return answer;
}

bool operations_admit_background_command(struct supervisor *supervisor, struct error *error)
{
    struct operation_request request = {.name = OPERATION_EXEC,
                                        .subject = supervisor->sandbox->spec->background_command};

    return request.subject.count == 0 ||
           judge(supervisor, &(struct operation_state){0}, &request, error) == CONTROL_DONE;
}

void operations_end(struct supervisor *supervisor, struct operation_state *operation, const json_t *fields)
{
    struct audit_record record;

    if (!operation->is_admitted || !operation->command || operation->has_ended)
        return;
    operation->has_ended = true;
    file_watch_catch_up(&supervisor->files);
    log_writer_begin(&supervisor->log, &record, "exec_end");
    audit_record_number(&record, "command", operation->command);
    audit_record_number(&record, "duration_ms", clock_ms(CLOCK_BOOTTIME) - operation->began_at);
    if (fields)
        audit_record_number(&record, "status", (uint64_t)json_number_at(fields, "status"));
    if (json_is_true(json_object_get(fields, "timed_out")))
        audit_record_text(&record, "reason", "timeout");
    log_writer_add(&supervisor->log, audit_record_end(&record), LOG_FREE);
}
