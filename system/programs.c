#include "system/programs.h"

#include "system/child.h"
#include "system/machine.h"
#include "system/path.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

const char *programs_path(const char *name)
{
    const char *own = path_real("/proc/self/exe");

    return arena_format("%s/%s", own ? path_parent(own) : "/proc/self", name);
}

struct string_list programs_installed(void)
{
    const char *paths[] = {"/proc/self/exe", programs_path("postern-cni"), programs_path("postern-deerflow"),
                           programs_path("postern-init"), programs_path("postern-proxy")};
    struct string_list installed = {0};

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *real = path_real(paths[i]);
        if (real)
            STRING_LIST_ADD(&installed, real);
    }
    return installed;
}

static const char *find_foreign(const char *architecture, const char *name, struct error *error)
{
    const char *folder = path_tidy(programs_path(arena_format("../lib/postern/%s", architecture)));
    const char *path = arena_format("%s/%s", folder, name);

    if (access(path, R_OK) == 0)
        return path;
    error_add(error,
              "an image for %s needs programs for it, and these are for %s. Copy those in bin/ of Postern's "
              "tarball for %s to %s",
              architecture, machine_describe()->machine, architecture, folder);
    return NULL;
}

const char *programs_find(const char *architecture, const char *name, struct error *error)
{
    const char *path = programs_path(name);

    if (architecture && strcmp(architecture, machine_describe()->machine) != 0)
        return find_foreign(architecture, name, error);
    if (access(path, X_OK) == 0)
        return path;
    error_add(error, "cannot run %s: %s. It must be installed beside postern", path, strerror(errno));
    return NULL;
}

static bool has_loader(const char *program)
{
    int fd = open(program, O_RDONLY | O_CLOEXEC);
    ElfW(Ehdr) file = {0};
    ElfW(Phdr) segment = {0};
    bool is_read = read(fd, &file, sizeof file) == sizeof file;

    for (size_t i = 0; is_read && i < file.e_phnum && segment.p_type != PT_INTERP; i++)
        is_read = pread(fd, &segment, sizeof segment, (off_t)(file.e_phoff + i * sizeof segment)) > 0;
    close(fd);
    return segment.p_type == PT_INTERP;
}

struct string_list programs_libraries(const char *program)
{
    struct string_list libraries = {0};
    struct string_list argv = {0};

    if (!has_loader(program))
        return libraries;
    STRING_LIST_ADD(&argv, program);
    struct slice listing =
        slice_of(child_run(argv, (const char *[]){"LD_TRACE_LOADED_OBJECTS=1", NULL}).output);
    while (listing.length > 0) {
        struct slice line = slice_cut(&listing, '\n');
        line = slice_after(line, slice_span_until(line, "/"));
        if (line.length > 0)
            STRING_LIST_ADD(&libraries, arena_copy(slice_cut(&line, ' ')));
    }
    return libraries;
}

/*
 * The first page holds the build ID, which is the linker's hash of the whole. Reading all would slow each
 * start.
 */
static const char *digest_of_program(const char *architecture, const char *name, struct error *error)
{
    const char *path = programs_find(architecture, name, error);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    char page[4096];
    ssize_t count = read(fd, page, sizeof page);
    off_t size = lseek(fd, 0, SEEK_END);

    close(fd);
    if (count <= 0) {
        if (path)
            error_add(error, "cannot read %s", path);
        return NULL;
    }
    return arena_format("%s %lld", sha256_of((struct slice){page, (size_t)count}).text, (long long)size);
}

const char *programs_digest(const char *architecture, struct error *error)
{
    const char *sidecar = digest_of_program(architecture, "postern-proxy", error);
    const char *init = sidecar ? digest_of_program(architecture, "postern-init", error) : NULL;

    if (!init)
        return NULL;
    struct digest both = sha256_of(slice_of(arena_format("%s %s", sidecar, init)));
    return arena_string(both.text);
}
