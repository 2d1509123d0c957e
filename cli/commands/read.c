#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "program/message.h"
#include "sandbox/files/files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "NAME PATH\n"
    "\n"
    "Copies a file of a sandbox to standard output. PATH is as the sandbox sees it, in its workspace or\n"
    "another mount. The bytes are the sandbox's, and are not made safe for a terminal.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern read job-7 report.pdf > report.pdf\n"
    "\n"
    "Exit status: 0 it is copied, 1 it is not, 2 a mistake.\n";

int command_read(int argc, char **argv)
{
    const char *path = NULL;
    json_t *record;
    uint64_t size;
    int file = -1;
    int status = sandboxes_parse_file_call(argc, argv, (const struct flag[]){{0}}, help, &record, &path);

    if (!record)
        return status;
    const char *failure = files_open(record, path, &file, &size);
    if (!failure && !files_copy(file, STDOUT_FILENO, size))
        failure = arena_format("cannot copy all of %s: %s", path, strerror(errno));
    if (failure)
        message("%s", failure);
    close(file);
    json_decref(record);
    return failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
