#include "sandbox/supervisor/operations.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "sandbox/control/operation.h"
#include "sandbox/secrets.h"
#include "sandbox/supervisor/tripwire.h"

struct operation_case {
    struct operation_request request; /* its subject is never empty */
    uint64_t command;
    const char *rule; /* the text of block_if_contains that the command has */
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

static void describe(const struct supervisor *supervisor, const struct operation_case *operation,
                     struct audit_record *record)
{
    const struct operation_request *request = &operation->request;
    struct slice first = slice_of(request->subject.items[0]);
    struct string_list arguments = {request->subject.items + 1, request->subject.count - 1};

    log_writer_begin(&supervisor->log, record, operation->command ? "exec" : "file");
    audit_record_text(record, "decision", request->reason ? "deny" : "allow");
    if (request->reason)
        audit_record_text(record, "reason", request->reason);
    if (operation->rule)
        audit_record_text(record, "rule", operation->rule);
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

/* A refusal holds whether or not it can be written now, and it may freeze the sandbox. */
static void log_refusal(struct supervisor *supervisor, struct audit_record *record)
{
    log_writer_report(&supervisor->log, record, LOG_REFUSAL);
    struct slice line = writer_result(&record->writer);
    json_t *parsed = json_loadb(line.data, line.length, 0, NULL);
    tripwire_note(supervisor, parsed);
    json_decref(parsed);
}

static struct admission judge(struct supervisor *supervisor, struct operation_request request,
                              struct error *error)
{
    struct operation_case operation = {.request = request};
    struct audit_record record;

    if (strcmp(request.name, OPERATION_EXEC) == 0)
        operation.command = ++supervisor->command_count;
    if (supervisor->freeze)
        operation.request.reason = reason_facts(REASON_FROZEN)->word;
    else if (operation.command)
        operation.rule = find_blocked_text(supervisor->sandbox->spec->settings.blocked, request.subject);
    if (operation.rule)
        operation.request.reason = OPERATION_BLOCKED_COMMAND;

    file_watch_catch_up(&supervisor->files);
    describe(supervisor, &operation, &record);
    if (operation.request.reason)
        log_refusal(supervisor, &record);
    else if (!log_writer_add(&supervisor->log, audit_record_end(&record), LOG_FREE))
        error_add(error, "this was not run, because the audit log cannot be written: %s", strerror(errno));

    if (operation.rule) {
        error_add(error, "the command was not run: it contains \"%.200s\", which the policy blocks%s",
                  operation.rule, supervisor->freeze ? ". The sandbox is now frozen" : "");
        return (struct admission){.answer = CONTROL_BLOCKED};
    }
    if (supervisor->freeze)
        error_add(error, "%s", tripwire_explain(supervisor).text);
    return (struct admission){error_is_set(error) ? CONTROL_FAILED : CONTROL_DONE, operation.command};
}

static struct string_list texts_of(const json_t *list)
{
    struct string_list texts = {0};

    for (size_t i = 0; i < json_array_size(list); i++)
        STRING_LIST_ADD(&texts, json_to_bytes(json_array_get(list, i)));
    return texts;
}

/* A secret's value is looked for first, so that no record can hold it. */
struct admission operations_admit(struct supervisor *supervisor, const json_t *fields, struct error *error)
{
    const struct secrets *secrets = &supervisor->sandbox->spec->policy.secrets;
    struct operation_request request = {.name = json_text(fields, "operation"),
                                        .reason = json_string_value(json_object_get(fields, "reason")),
                                        .subject = texts_of(json_object_get(fields, "subject")),
                                        .variables = texts_of(json_object_get(fields, "variables"))};

    if (request.subject.count == 0)
        error_add(error, "the operation has no command or path");
    else if (secrets_check_absent(secrets, request.subject, "the command", error) &&
             secrets_check_absent(secrets, request.variables, "a variable from --env", error))
        return judge(supervisor, request, error);
    return (struct admission){.answer = CONTROL_FAILED};
}

bool operations_admit_background_command(struct supervisor *supervisor, struct error *error)
{
    struct operation_request request = {.name = OPERATION_EXEC,
                                        .subject = supervisor->sandbox->spec->background_command};

    return request.subject.count == 0 || judge(supervisor, request, error).answer == CONTROL_DONE;
}
