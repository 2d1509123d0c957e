#include "base/spelling.h"
#include "base/wipe.h"
#include "cli/commands.h"
#include "cli/demo/client.h"
#include "program/flags.h"
#include "program/message.h"

#include <errno.h>
#include <fcntl.h>
#include <nss.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv, struct error *error);
    const char *summary;
} commands[] = {
    {"demo", command_demo, "take a short tour; it needs no internet"},
    {"agent", command_agent, "run a coding agent in a new sandbox: claude, codex, gemini or opencode"},
    {"run", command_run, "run one command in a new sandbox"},
    {"up", command_up, "start a sandbox that runs until `down`"},
    {"exec", command_exec, "run a command in a running sandbox"},
    {"logs", command_logs, "print the output of a sandbox's background command"},
    {"read", command_read, "copy a file out of a sandbox"},
    {"write", command_write, "copy a file into a sandbox"},
    {"list", command_list, "list a folder in a sandbox"},
    {"resume", command_resume, "let a frozen sandbox continue"},
    {"reload", command_reload, "give a running sandbox a new policy"},
    {"ls", command_ls, "list the sandboxes"},
    {"down", command_down, "end a sandbox"},
    {"mcp", command_mcp, "give an MCP client tools that work in a sandbox"},
    {"audit", command_audit, "show what sandboxes tried and what was stopped, or suggest a policy"},
    {"approvals", command_approvals, "list the requests that wait for a decision"},
    {"approve", command_approve, "allow a pending request"},
    {"deny", command_deny, "deny a pending request"},
    {"grants", command_grants, "list the grants and denials that apply now"},
    {"revoke", command_revoke, "revoke a grant or a denial"},
    {"gateway", command_gateway, "run the gateway: a web page and an API for requests and grants"},
    {"user", command_user, "add, list or remove the users of a team's gateway"},
    {"login", command_login, "use a team's gateway"},
    {"gc", command_gc, "remove what a crash or a reboot has left"},
    {"doctor", command_doctor, "check that sandboxes work here, and say how to fix what fails"},
    {"proxy", command_proxy, "run the sidecar alone, in the foreground"},
    {"token", command_token, "make a gateway token for a sidecar that runs alone"},
    {"image", command_image, "make a Docker image of the sidecar, also for DeerFlow, or of the gateway"},
    {"inject", command_inject, "put the pods in Kubernetes manifests behind a sidecar"},
    {"webhook", command_webhook, "run the admission webhook that does the same in a cluster"},
    {"connect", command_connect, "in a sandbox: reach a tcp service, as ssh's ProxyCommand"},
    {"init", command_init, "write a policy file to start from"},
    {"check", command_check, "check a policy, and say what it decides about names and URLs"},
};

static void print_help(FILE *to)
{
    fputs("Usage: postern COMMAND [ARGUMENTS]\n"
          "\n"
          "Postern gives a sandbox one guarded way out.\n"
          "\n"
          "Commands:\n",
          to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-11s%s\n", commands[i].name, commands[i].summary);
    fputs("\n"
          "Examples:\n"
          "  postern run --allow pypi.org --allow '*.pythonhosted.org' -- pip download requests\n"
          "  postern check --config postern.yaml https://pypi.org/simple/\n"
          "\n"
          "`postern COMMAND --help` describes a command, and `postern --version` gives the version.\n",
          to);
}

static int run_command(int argc, char **argv)
{
    static char program[32];
    struct error error = {0};
    const char *names[COUNT_OF(commands) + 1] = {0};

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        names[i] = commands[i].name;
        if (strcmp(argv[0], commands[i].name) == 0) {
            snprintf(program, sizeof program, "postern %s", commands[i].name);
            message_set_program(program);
            int status = commands[i].run(argc, argv, &error);
            message_error(&error);
            return status;
        }
    }
    if (argv[0][0] == '-')
        message("a command must come before %s: see postern --help", argv[0]);
    else
        message("unknown command \"%s\": did you mean \"%s\"? See postern --help", argv[0],
                spelling_nearest(slice_of(argv[0]), names));
    return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        flags_print_version();
        return EXIT_SUCCESS;
    }
    return run_command(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    if (argc > 0 && slice_equals(slice_tail(slice_of(argv[0]), '/'), CLIENT_NAME)) {
        int status = client_main(argv + 1);
        fflush(stdout);
        _exit(status); /* it runs in a sandbox, where a leak checker's ptrace is refused */
    }

    wipe_json_from_now_on();

    /* A caller can hand down both faults: a closed stream, and children that cannot be waited for. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != fd)
            return EXIT_USAGE;
    }
    signal(SIGCHLD, SIG_DFL);
    if (!getauxval(AT_BASE)) { /* a static program must not load the modules of another C library */
        __nss_configure_lookup("hosts", "files dns");
        __nss_configure_lookup("passwd", "files");
    }

    int status = dispatch(argc, argv);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        message("cannot write the output: %s", strerror(errno));
        return EXIT_USAGE;
    }
    return status;
}
