#include "base/exit_status.h"
#include "base/json.h"
#include "launcher/backends.h"
#include "mcp/excerpt.h"
#include "mcp/rpc.h"
#include "mcp/tools.h"
#include "program/message.h"
#include "sandbox/log/refusals.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT 600
#define LAST_READS 32 /* more than a pipe can hold; a process that stays behind could write for ever */

/* Some images have no bash. */
#define SHELL_CHOOSER "command -v bash >/dev/null && exec bash -c \"$0\"; exec sh -c \"$0\""

/* The policy's timeout is a ceiling here: a model is not the operator. */
uint32_t run_tool_timeout(const struct sandbox_state *state, const json_t *arguments)
{
    json_int_t ceiling = state->command_timeout;
    json_int_t wanted = json_number_at(arguments, "timeout");

    if (wanted > 0 && (ceiling == 0 || wanted < ceiling))
        return (uint32_t)wanted;
    return ceiling > 0 ? (uint32_t)ceiling : DEFAULT_TIMEOUT;
}

static _Noreturn void execute(const struct sandbox_state *state, const json_t *arguments, int outputs[2][2])
{
    struct execution execution = {.timeout = run_tool_timeout(state, arguments), .is_for_a_model = true};

    STRING_LIST_ADD(&execution.command, "sh", "-c", SHELL_CHOOSER, json_text(arguments, "command"));
    STRING_LIST_ADD(&execution.shown, "bash", "-c", json_text(arguments, "command"));
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(outputs[0][1], STDOUT_FILENO) < 0 || dup2(outputs[1][1], STDERR_FILENO) < 0)
        _exit(EXIT_POSTERN_FAILED);
    closefrom(STDERR_FILENO + 1);

    struct error error = {0};
    const struct backend *backend = backends_for_state(state, &error);
    int status = backend ? execution_run(&execution, state, backend->execute, &error) : EXIT_POSTERN_FAILED;
    message_error(&error);
    _exit(status);
}

static void take_output(struct pollfd *source, struct excerpt *excerpt)
{
    static char bytes[64 * KIB];
    ssize_t count = source->revents ? read(source->fd, bytes, sizeof bytes) : -1;

    if (count > 0)
        excerpt_add(excerpt, (struct slice){bytes, (size_t)count});
    else if (count == 0)
        source->fd = -1;
}

/* Returns the exit status. */
static int run(const struct sandbox_state *state, const json_t *arguments, struct excerpt excerpts[2])
{
    int outputs[2][2];
    int status = 0;
    pid_t pid = pipe2(outputs[0], O_CLOEXEC) == 0 && pipe2(outputs[1], O_CLOEXEC) == 0 ? fork() : -1;

    if (pid == 0)
        execute(state, arguments, outputs);
    if (pid < 0) {
        excerpt_add(&excerpts[1], slice_of("postern: cannot start a process\n"));
        return EXIT_POSTERN_FAILED;
    }
    struct pollfd sources[] = {
        {outputs[0][0], POLLIN}, {outputs[1][0], POLLIN}, {(int)syscall(SYS_pidfd_open, pid, 0), POLLIN}};
    close(outputs[0][1]);
    close(outputs[1][1]);
    for (int last_reads = 0; last_reads < LAST_READS && (sources[0].fd >= 0 || sources[1].fd >= 0);) {
        poll(sources, COUNT_OF(sources), -1);
        take_output(&sources[0], &excerpts[0]);
        take_output(&sources[1], &excerpts[1]);
        if (sources[2].revents) /* the command has ended */
            last_reads++;
    }
    waitpid(pid, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_POSTERN_FAILED;
}

static const char *advice_for(const struct refusals_row *row)
{
    if (row->reason == REASON_NONE)
        return "";
    if (row->reason == REASON_NOT_ALLOWED && row->request_id[0])
        return "The operator has been asked about this name. Tell the user why you need it, and try again "
               "once they have approved it.";
    if (row->reason == REASON_REQUEST_NOT_ALLOWED && row->request_id[0])
        return "The operator has been asked about this request. Tell the user why you need it, and send it "
               "again once they have approved it.";
    return arena_format("Cause: %s. %s",
                        row->method[0] && row->detail[0] ? row->detail : reason_facts(row->reason)->cause,
                        reason_facts(row->reason)->cure);
}

/* No address is in it: the sandbox is told only an address's class, and a model steers the sandbox. */
static json_t *refusals_json(const struct refusals *refusals)
{
    json_t *list = json_array();

    for (const struct refusals_row *row = refusals->rows; row < refusals->rows + refusals->row_count; row++) {
        const char *request_id = row->request_id[0] ? row->request_id : NULL;

        json_array_append_new(list, json_pack("{ss si ss* ss* ss ss? sI ss}", "host", row->host, "port",
                                              row->port, "method", row->method[0] ? row->method : NULL,
                                              "path", row->path[0] ? row->path : NULL, "reason",
                                              row->reason_word, "request_id", request_id, "count",
                                              (json_int_t)row->count, "advice", advice_for(row)));
    }
    return list;
}

json_t *run_tool_call(const struct sandbox_state *state, const json_t *arguments)
{
    static struct excerpt excerpts[2];
    struct log_tail tail = log_tail_open(state->audit_path);
    int status = run(state, arguments, excerpts);
    struct refusals refusals = refusals_collect(&tail, state);
    uint64_t more = refusals.without_a_row + refusals.unwritten;
    json_t *facts =
        json_pack("{si so so sb so so*}", "exit_code", status, "stdout", excerpt_text(&excerpts[0]), "stderr",
                  excerpt_text(&excerpts[1]), "truncated",
                  excerpt_is_cut(&excerpts[0]) || excerpt_is_cut(&excerpts[1]), "refused_egress",
                  refusals_json(&refusals), "more_refused", more ? json_integer((json_int_t)more) : NULL);

    /*
     * A command that fails is no failure of the tool, and some frameworks raise those in place of showing
     * them.
     */
    json_t *result = rpc_text_result(false, rpc_as_text(facts, 0));
    json_object_set_new(result, "structuredContent", facts);
    return result;
}
