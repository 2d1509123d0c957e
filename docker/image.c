#include "docker/image.h"

#include "common/channel.h"
#include "common/message.h"
#include "sandbox/init/protocol.h"
#include "sandbox/programs.h"
#include "sandbox/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <tar.h>
#include <unistd.h>

#define TAR_BLOCK 512

struct tar_header {
    char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type, link[100], magic[6];
    char version[2], rest[247];
};

struct image image_look_up(const char *name)
{
    struct words argv = ENGINE_COMMAND("image", "inspect", "--format", "{{json .}}", name);

    return (struct image){.name = name, .inspecting = engine_start(argv, (struct words){0})};
}

const char *image_own_name(const char *programs)
{
    return keep_format("postern-sidecar:%.16s", programs + strlen("sha256:"));
}

static void add_strings(struct words *words, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_is_string(json_array_get(list, i)))
            WORDS_ADD(words, keep_slice(slice_of(json_string_value(json_array_get(list, i)))));
    }
}

static bool is_present(struct image *image)
{
    json_t *facts = json_loads(child_finish(&image->inspecting).output, 0, NULL);
    const json_t *config = json_object_get(facts, "Config");

    image->id = keep_slice(slice_of(json_text(facts, "Id")));
    add_strings(&image->command, json_object_get(config, "Entrypoint"));
    add_strings(&image->command, json_object_get(config, "Cmd"));
    image->is_sidecar =
        strtol(json_text(json_object_get(config, "Labels"), LABEL "channel"), NULL, 10) == CHANNEL_VERSION;
    json_decref(facts);
    return image->id[0] != '\0';
}

static bool is_present_now(struct image *image)
{
    *image = image_look_up(image->name);
    return is_present(image);
}

bool image_get(struct image *image)
{
    const int fds[] = {CHILD_NOTHING, STDERR_FILENO, CHILD_CAPTURED};

    if (is_present(image))
        return true;
    message("pulling %s", image->name);
    struct child pull = child_start(&(struct child_plan){ENGINE_COMMAND("pull", image->name),
                                                         engine_environment((struct words){0}), fds,
                                                         COUNT_OF(fds), .shares_terminal = true});
    if (!engine_finish(&pull, keep_format("pull %s", image->name)))
        return false;
    if (!is_present_now(image))
        message("Docker pulled %s, but does not list it", image->name);
    return image->id[0] != '\0';
}

static bool pad(int archive)
{
    off_t end = (lseek(archive, 0, SEEK_CUR) + TAR_BLOCK - 1) / TAR_BLOCK * TAR_BLOCK;

    return ftruncate(archive, end) == 0 && lseek(archive, end, SEEK_SET) == end;
}

/* Without a source, it is a folder, or the link to init. */
static bool add_entry(int archive, const char *path, const char *source, unsigned mode)
{
    struct tar_header header = {.type = source ? REGTYPE : DIRTYPE, .magic = TMAGIC, .version = {'0', '0'}};
    int file = source ? open(source, O_RDONLY | O_CLOEXEC) : -1;
    struct stat status = {0};
    unsigned sum = 0;

    if (source && fstat(file, &status) != 0)
        return false;
    if (strcmp(path, INIT_ALIAS) == 0) {
        header.type = SYMTYPE;
        snprintf(header.link, sizeof header.link, "%s", INIT_PATH);
    }
    snprintf(header.name, sizeof header.name, "%s", path + 1);
    snprintf(header.mode, sizeof header.mode, "%07o", mode & 0777);
    snprintf(header.size, sizeof header.size, "%011o", (unsigned)status.st_size);
    memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const unsigned char *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum & 0777777);

    bool is_added = write(archive, &header, sizeof header) == TAR_BLOCK &&
                    (!source || sendfile(archive, file, NULL, (size_t)status.st_size) == status.st_size);
    close(file);
    return is_added && pad(archive);
}

/* Init cannot be read, so the kernel lets nothing trace it, even before it has loaded its filter. */
static bool write_archive(int archive)
{
    const char *sidecar = programs_find("postern-proxy");
    struct words libraries = programs_sidecar_libraries(sidecar);
    bool is_written = add_entry(archive, IMAGE_SIDECAR_PATH, sidecar, 0555) &&
                      add_entry(archive, INIT_FOLDER, NULL, 0555) &&
                      add_entry(archive, INIT_ALIAS, NULL, 0777) &&
                      add_entry(archive, INIT_PATH, programs_find("postern-init"), 0111);

    for (size_t i = 0; is_written && i < libraries.count; i++)
        is_written = add_entry(archive, libraries.items[i], libraries.items[i], 0555);
    return is_written && ftruncate(archive, lseek(archive, 0, SEEK_CUR) + TAR_BLOCK + TAR_BLOCK) == 0 &&
           lseek(archive, 0, SEEK_SET) == 0;
}

static bool import_sidecar(struct image *image)
{
    const int fds[] = {memfd_create("image", MFD_CLOEXEC), CHILD_CAPTURED, CHILD_CAPTURED};
    struct words argv =
        ENGINE_COMMAND("import", "--change", keep_format("ENTRYPOINT [\"%s\"]", IMAGE_SIDECAR_PATH),
                       "--change", "USER 65532:65532", "--change",
                       keep_format("LABEL " LABEL "channel=%d", CHANNEL_VERSION), "-", image->name);

    if (!write_archive(fds[0])) {
        message("cannot pack the sidecar's image: %s", strerror(errno));
        return false;
    }
    struct child import =
        child_start(&(struct child_plan){argv, engine_environment((struct words){0}), fds, COUNT_OF(fds)});
    close(fds[0]);
    return engine_finish(&import, "import the sidecar's image") && is_present_now(image);
}

bool image_make_sidecar(struct image *image)
{
    if (is_present(image))
        return true;
    int lock = state_lock_name(image->name); /* many sandboxes may start at once, and one image will do */
    bool is_made = lock >= 0 && (is_present_now(image) || import_sidecar(image));

    close(lock);
    return is_made;
}
