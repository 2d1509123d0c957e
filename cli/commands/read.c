#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "sandbox/files/files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "NAME PATH\n"
    "\n"
    "Copies a file from a sandbox to standard output. PATH is the path inside the sandbox, in its\n"
    "workspace or another mount. The content is not escaped, so do not print it on a terminal unless you\n"
    "trust it.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern read job-7 report.pdf > report.pdf\n"
    "\n"
    "Exit status: 0 done, 1 the file could not be copied, 2 a mistake in the arguments.\n";

int command_read(int argc, char **argv, struct error *error)
{
    struct sandbox_state *state;
    const char *path = NULL;
    uint64_t size;
    int status =
        sandboxes_parse_file_call(argc, argv, (const struct flag[]){{0}}, help, &state, &path, error);

    if (!state)
        return status;
    int file = files_open(state, path, &size, error);
    if (file < 0)
        return EXIT_FAILURE;
    bool is_copied = files_copy(file, STDOUT_FILENO, size) ||
                     error_add(error, "cannot copy all of %s: %s", path, strerror(errno));
    close(file);
    return is_copied ? EXIT_SUCCESS : EXIT_FAILURE;
}
