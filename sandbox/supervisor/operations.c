#include "sandbox/supervisor/operations.h"

#include "base/clock.h"
#include "program/message.h"
#include "sandbox/local/strings_file.h"
#include "sandbox/supervisor/tripwire.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A sandbox's tools can drive this, so nothing here is kept memory. */

struct plea {
    char *text; /* owned; the rest points into it */
    const char *operation;
    const char *reason; /* NULL if it may go ahead */
    struct slice first; /* the program, or the path */
    struct slice all;   /* with spaces between its words */
    const char *rule;
};

static bool read_plea(int strings, struct plea *plea)
{
    off_t size = lseek(strings, 0, SEEK_END);

    plea->text = size > 0 ? calloc(1, (size_t)size + 3) : NULL;
    if (!plea->text || pread(strings, plea->text, (size_t)size, 0) != size)
        return false;
    char *end = plea->text + size - 1;
    char *at = strchr(plea->text, '\0') + 1;
    plea->operation = plea->text;
    plea->reason = at[0] ? at : NULL;
    at = strchr(at, '\0') + (at[0] ? 2 : 1);
    if (at > end)
        return false;
    plea->first = slice_of(at);
    plea->all = (struct slice){at, (size_t)(end - at)};
    for (; at < end; at++)
        *at = (char)(*at ? *at : ' ');
    return true;
}

/* A copy in which each run of white space is one space. `margin` is "", or " " for one at either end. */
static char *squeezed(struct slice text, const char *margin)
{
    char *copy = malloc(text.length + 3);

    INVARIANT(copy != NULL);
    char *end = stpcpy(copy, margin);
    for (size_t i = 0; i < text.length + strlen(margin); i++) {
        if (i < text.length && !isspace((unsigned char)text.data[i]))
            *end++ = text.data[i];
        else if (end == copy || end[-1] != ' ')
            *end++ = ' ';
    }
    *end = '\0';
    return copy;
}

/* With a space at either end of the command, "sudo " finds a lone `sudo`, and " dd " a first word. */
static const char *find_block(const struct texts *blocked, struct slice command)
{
    char *text = squeezed(command, " ");
    const char *found = NULL;

    for (size_t i = 0; !found && i < blocked->count; i++) {
        char *pattern = squeezed(slice_of(blocked->items[i]), "");
        found = strstr(text, pattern) ? blocked->items[i] : NULL;
        free(pattern);
    }
    free(text);
    return found;
}

static void describe(const struct supervisor *supervisor, const struct guest *guest, const struct plea *plea,
                     struct audit_record *record)
{
    log_writer_begin(&supervisor->sandbox->sidecar.log, record, guest->command ? "exec" : "file");
    audit_record_text(record, "decision", plea->reason ? "deny" : "allow");
    if (plea->reason)
        audit_record_text(record, "reason", plea->reason);
    if (plea->rule)
        audit_record_text(record, "rule", plea->rule);
    if (!guest->command) {
        audit_record_text(record, "operation", plea->operation);
        audit_record_rest(record, "path", plea->first);
        return;
    }
    audit_record_number(record, "command", guest->command);
    audit_record_bytes(record, "program", plea->first);
    if (supervisor->sandbox->spec->settings.audits_arguments)
        audit_record_rest(record, "arguments", slice_after(plea->all, plea->first.length + 1));
}

static enum control_answer judge(struct supervisor *supervisor, struct guest *guest, struct plea *plea,
                                 char *words)
{
    struct sandbox *sandbox = supervisor->sandbox;
    bool was_frozen = supervisor->freeze != NULL;
    struct audit_record record;

    guest->command = strcmp(plea->operation, VISIT_EXEC) == 0 ? ++supervisor->commands : 0;
    if (was_frozen)
        plea->reason = reason_facts(REASON_FROZEN)->word;
    else if (guest->command && (plea->rule = find_block(&sandbox->spec->settings.blocked, plea->all)))
        plea->reason = VISIT_BLOCKED_COMMAND;
    file_watch_catch_up(&supervisor->files);
    describe(supervisor, guest, plea, &record);
    struct slice line = audit_record_end(&record);
    int error =
        log_writer_add(&sandbox->sidecar.log, line, plea->reason ? LOG_REFUSAL : LOG_FREE) ? 0 : errno;
    json_t *parsed = plea->reason ? json_loadb(line.data, line.length, 0, NULL) : NULL;
    tripwire_note(supervisor, parsed);
    json_decref(parsed);

    if (plea->rule) {
        snprintf(words, VISIT_ANSWER_MAX,
                 "the command was not run: it contains \"%.200s\", which the policy blocks%s", plea->rule,
                 supervisor->freeze ? ". The sandbox is now frozen" : "");
        return CONTROL_REFUSED;
    }
    if (supervisor->freeze) {
        tripwire_explain(supervisor, words);
        return CONTROL_FROZEN;
    }
    if (error)
        snprintf(words, VISIT_ANSWER_MAX,
                 "nothing is done without a record, and the audit log cannot be written: %s",
                 strerror(error));
    return error ? CONTROL_FAILED : CONTROL_DONE;
}

enum control_answer visits_begin(struct supervisor *supervisor, struct guest *guest, int strings,
                                 char words[VISIT_ANSWER_MAX])
{
    struct plea plea = {0};
    enum control_answer answer =
        read_plea(strings, &plea) ? judge(supervisor, guest, &plea, words) : CONTROL_FAILED;

    guest->is_admitted = answer == CONTROL_DONE;
    guest->began_at = clock_ms(CLOCK_BOOTTIME);
    free(plea.text);
    return answer;
}

bool visits_admit_service(struct supervisor *supervisor)
{
    const struct spec *spec = supervisor->sandbox->spec;
    char words[VISIT_ANSWER_MAX] = "the command cannot be logged";

    if (spec->background_command.count == 0)
        return true;
    int strings =
        strings_file_make((struct string_list){(const char *[]){VISIT_EXEC}, 1}, spec->background_command);
    bool is_admitted = visits_begin(supervisor, &(struct guest){0}, strings, words) == CONTROL_DONE;
    close(strings);
    if (!is_admitted)
        message("%s", words);
    return is_admitted;
}

void visits_end(struct supervisor *supervisor, struct guest *guest, const struct visit_leave *leave)
{
    struct log_writer *log = &supervisor->sandbox->sidecar.log;
    struct audit_record record;

    if (!guest->is_admitted || !guest->command || guest->has_left)
        return;
    guest->has_left = true;
    file_watch_catch_up(&supervisor->files);
    log_writer_begin(log, &record, "exec_end");
    audit_record_number(&record, "command", guest->command);
    audit_record_number(&record, "duration_ms", clock_ms(CLOCK_BOOTTIME) - guest->began_at);
    if (leave)
        audit_record_number(&record, "status", leave->status);
    if (leave && leave->has_timed_out)
        audit_record_text(&record, "reason", "timeout");
    log_writer_add(log, audit_record_end(&record), LOG_FREE);
}
