#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "sandbox/files/files.h"

#include <unistd.h>

static const char help[] =
    "NAME PATH\n"
    "\n"
    "Copies standard input to a file in a sandbox. It makes missing folders, and replaces the file in one\n"
    "step. PATH is the path inside the sandbox, in its workspace or another writable mount.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern write job-7 data/input.csv < input.csv\n"
    "\n"
    "Exit status: 0 done, 1 failed and the file is unchanged, 2 a mistake in the arguments.\n";

int command_write(int argc, char **argv, struct error *error)
{
    struct sandbox_state *state;
    const char *path = NULL;
    int status =
        sandboxes_parse_file_call(argc, argv, (const struct flag[]){{0}}, help, &state, &path, error);

    if (!state)
        return status;
    return files_write(state, path, STDIN_FILENO, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
