#include "cli/sandboxes.h"
#include "init/protocol.h"
#include "mcp/excerpt.h"
#include "mcp/rpc.h"
#include "mcp/tools.h"
#include "sandbox/summary.h"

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
static uint32_t timeout_of(const json_t *record, const json_t *arguments)
{
    json_int_t ceiling = json_number_at(record, "timeout");
    json_int_t wanted = json_number_at(arguments, "timeout");

    if (ceiling > 0)
        return (uint32_t)(wanted > 0 && wanted < ceiling ? wanted : ceiling);
    return wanted > 0 ? (uint32_t)wanted : DEFAULT_TIMEOUT;
}

static _Noreturn void execute(const json_t *record, const json_t *arguments, int outputs[2][2])
{
    struct execution execution = {.timeout = timeout_of(record, arguments), .is_for_a_model = true};

    STRING_LIST_ADD(&execution.command, "sh", "-c", SHELL_CHOOSER, json_text(arguments, "command"));
    STRING_LIST_ADD(&execution.shown, "bash", "-c", json_text(arguments, "command"));
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(outputs[0][1], STDOUT_FILENO) < 0 || dup2(outputs[1][1], STDERR_FILENO) < 0)
        _exit(EXIT_POSTERN_FAILED);
    closefrom(STDERR_FILENO + 1);
    _exit(execution_run(&execution, record, sandboxes_backend_of_record(record)));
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
static int run(const json_t *record, const json_t *arguments, struct excerpt excerpts[2])
{
    int outputs[2][2];
    int status = 0;
    pid_t pid = pipe2(outputs[0], O_CLOEXEC) == 0 && pipe2(outputs[1], O_CLOEXEC) == 0 ? fork() : -1;

    if (pid == 0)
        execute(record, arguments, outputs);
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
        last_reads += sources[2].revents != 0;
    }
    waitpid(pid, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_POSTERN_FAILED;
}

json_t *run_tool_call(const json_t *record, const json_t *arguments)
{
    static struct excerpt excerpts[2];
    struct log_tail tail = log_tail_open(record);
    int status = run(record, arguments, excerpts);
    unsigned long more;
    json_t *refused = summary_for_a_model(record, &tail, &more);
    json_t *facts = json_pack("{si so so sb so so*}", "exit_code", status, "stdout",
                              excerpt_text(&excerpts[0]), "stderr", excerpt_text(&excerpts[1]), "truncated",
                              excerpt_is_cut(&excerpts[0]) || excerpt_is_cut(&excerpts[1]), "refused_egress",
                              refused, "more_refused", more ? json_integer((json_int_t)more) : NULL);
    char *text = json_dumps(facts, 0);

    /*
     * A command that fails is no failure of the tool, and some frameworks raise those in place of showing
     * them.
     */
    json_t *result = rpc_text_result(false, json_string(text));
    json_object_set_new(result, "structuredContent", facts);
    free(text);
    return result;
}
