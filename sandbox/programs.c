#include "sandbox/programs.h"

#include "common/message.h"
#include "sandbox/child.h"
#include "sandbox/path.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

const char *programs_find(const char *name)
{
    const char *own = path_real("/proc/self/exe");
    const char *path = keep_format("%s/%s", own ? path_parent(own) : "/proc/self", name);

    if (access(path, X_OK) == 0)
        return path;
    message("cannot run %s: %s. It must be installed beside postern", path, strerror(errno));
    return NULL;
}

struct words programs_sidecar_libraries(const char *sidecar)
{
    struct words libraries = {0};
    struct words argv = {0};

    if (POSTERN_SIDECAR_IS_STATIC)
        return libraries;
    WORDS_ADD(&argv, sidecar);
    struct slice listing =
        slice_of(child_run(argv, (const char *[]){"LD_TRACE_LOADED_OBJECTS=1", NULL}).output);
    while (listing.length > 0) {
        struct slice line = slice_cut(&listing, '\n');
        line = slice_after(line, slice_span_until(line, "/"));
        if (line.length > 0)
            WORDS_ADD(&libraries, keep_slice(slice_cut(&line, ' ')));
    }
    return libraries;
}

static const char *digest_of_program(const char *name)
{
    const char *path = programs_find(name);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    struct stat status;

    if (!path)
        return NULL;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (bytes == MAP_FAILED) {
        message("cannot read %s", path);
        return NULL;
    }
    struct digest digest = digest_bytes((struct slice){bytes, size});
    munmap(bytes, size);
    return keep_slice(slice_of(digest.text));
}

const char *programs_digest(void)
{
    const char *sidecar = digest_of_program("postern-proxy");
    const char *init = sidecar ? digest_of_program("postern-init") : NULL;

    if (!init)
        return NULL;
    struct digest both = digest_bytes(slice_of(keep_format("%s %s", sidecar, init)));
    return keep_slice(slice_of(both.text));
}
