#include "cli/approvals/watch.h"

#include "cli/approvals/requests.h"
#include "program/message.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#define REFRESH_MS 250

struct watch {
    struct watch_plan plan;
    char last_typed;
    bool has_answered;
    json_int_t revision;
    json_t *requests;
    json_t *skipped; /* ids, as keys */
    char asked[sizeof(struct request_id)];
    bool is_failing;
};

static json_t *fetch(struct watch *watch, const char *route)
{
    struct gateway_call_result result =
        gateway_call_and_wait(watch->plan.gateway, (struct gateway_call_plan){"GET", route});

    if (result.failure[0] && !watch->is_failing)
        message("the gateway at %s fails: %s. Still trying", watch->plan.gateway->url, result.failure);
    watch->is_failing = result.failure[0] != '\0';
    if (!result.failure[0])
        return result.body;
    json_decref(result.body);
    return NULL;
}

/* No long polling, as the keyboard must be read too. */
static void refresh(struct watch *watch)
{
    json_t *changes = fetch(watch, "/v1/changes");
    json_t *list = changes && json_number_at(changes, "revision") != watch->revision
                       ? fetch(watch, watch->plan.route)
                       : NULL;

    if (list) {
        watch->revision = json_number_at(changes, "revision");
        json_decref(watch->requests);
        watch->requests = json_incref(json_object_get(list, "requests"));
    }
    json_decref(list);
    json_decref(changes);
}

/* The one with this id, or without an id the first that has not been skipped. */
static const json_t *find(const struct watch *watch, const char *id)
{
    for (size_t i = 0; i < json_array_size(watch->requests); i++) {
        const json_t *request = json_array_get(watch->requests, i);
        const char *its = json_text(request, "request_id");
        if (id ? strcmp(its, id) == 0 : !json_object_get(watch->skipped, its))
            return request;
    }
    return NULL;
}

/* What was typed before a question appeared is no answer to it. */
static void ask(struct watch *watch, const json_t *request)
{
    bool is_single = json_text(request, "method")[0];

    snprintf(watch->asked, sizeof watch->asked, "%s", json_text(request, "request_id"));
    fputc('\n', stderr);
    message_from(requests_sandbox(request), "wants %s%s", requests_target(request),
                 json_number_at(request, "waiting") == 0 ? ""
                 : is_single                             ? ", and the request waits"
                                                         : ", and a connection waits");
    if (requests_warnings(request)[0])
        message_from("  careful", "%s", requests_warnings(request));
    tcflush(STDIN_FILENO, TCIFLUSH);
    fprintf(stderr, "  [d]eny, %sallow [t]emporarily (%s), allow for this [s]andbox, [l]ater, [q]uit? ",
            is_single ? "allow [o]nce, " : "", requests_duration(request, "temporary_grant_ttl"));
}

/* A terminal's reply to a sandbox's query begins with Escape, and so ends a menu before it can be an answer.
 */
static bool is_quitting(const struct watch *watch, struct slice line)
{
    return line.length == 0 || slice_equals_nocase(slice_trim(line), "q") ||
           (watch->plan.is_a_menu && (watch->last_typed != '\n' || slice_equals(line, "\n")));
}

/* Returns whether to go on. */
static bool take_answer(struct watch *watch)
{
    static const char letters[] = {[DECISION_DENY] = 'd',
                                   [DECISION_ALLOW_TEMPORARY] = 't',
                                   [DECISION_ALLOW_SANDBOX] = 's',
                                   [DECISION_ALLOW_ONCE] = 'o'};
    char line[256];
    struct error error = {0};
    ssize_t count = read(STDIN_FILENO, line, sizeof line);
    struct slice answer = slice_trim((struct slice){line, count > 0 ? (size_t)count : 0});
    const char *letter =
        answer.length == 1 ? memchr(letters, ascii_lower(answer.data[0]), sizeof letters) : NULL;

    watch->last_typed = (char)(count > 0 ? line[count - 1] : '\0');
    if (is_quitting(watch, (struct slice){line, count > 0 ? (size_t)count : 0}))
        return false;
    if (letter && watch->asked[0])
        watch->has_answered = requests_decide(watch->plan.gateway, watch->asked,
                                              (enum decision_kind)(letter - letters), &error);
    else if (slice_equals_nocase(answer, "l"))
        watch->has_answered = json_object_set_new(watch->skipped, watch->asked, json_true()) == 0;
    else if (slice_equals_nocase(answer, "b") && watch->plan.page)
        message("the gateway's page is at %s", watch->plan.page);
    else if (watch->asked[0])
        message("type one of the letters, and Enter");
    message_error(&error);
    watch->asked[0] = '\0';
    return true;
}

char watch_run(struct watch_plan plan)
{
    struct watch watch = {.plan = plan, .revision = -1, .skipped = json_object()};

    signal(SIGPIPE, SIG_IGN);
    refresh(&watch);
    if (!plan.is_a_menu)
        message("waiting for requests; q and Enter quits");
    else if (!find(&watch, NULL))
        message("nothing waits for a decision");
    do {
        refresh(&watch);
        /* A pause follows, or an answer that is being typed would answer the next question. */
        if (watch.asked[0] && !find(&watch, watch.asked)) {
            fputs("\n  That one was decided elsewhere, or its sandbox has ended.\n", stderr);
            watch.asked[0] = '\0';
            sleep(2);
        } else if (!watch.asked[0] && find(&watch, NULL)) {
            watch.has_answered = false;
            ask(&watch, find(&watch, NULL));
        } else if (plan.is_a_menu && watch.has_answered) {
            break;
        }
    } while (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, REFRESH_MS) <= 0 || take_answer(&watch));
    json_decref(watch.requests);
    json_decref(watch.skipped);
    return watch.last_typed;
}
