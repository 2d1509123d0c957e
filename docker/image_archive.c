#include "docker/image_archive.h"

#include "base/json.h"
#include "base/sha256.h"
#include "init/protocol.h"
#include "system/machine.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define MEDIA_TYPE "application/vnd.oci.image."
#define NANOSECONDS 1000000000LL

struct blob {
    const char *media_type;
    struct slice bytes;
    const char *digest;
    const char *path;
};

static struct blob blob_of(const char *media_type, struct slice bytes)
{
    const char *digest = arena_string(sha256_of(bytes).text);

    return (struct blob){media_type, bytes, digest,
                         arena_format("/blobs/sha256/%s", strchr(digest, ':') + 1)};
}

/* Takes over the document. */
static struct slice text_of(json_t *document)
{
    char *dumped = json_dumps(document, JSON_COMPACT);
    const char *text = arena_string(dumped);

    free(dumped);
    json_decref(document);
    return slice_of(text);
}

static json_t *descriptor_of(struct blob blob)
{
    return json_pack("{ss ss sI}", "mediaType", blob.media_type, "digest", blob.digest, "size",
                     (json_int_t)blob.bytes.length);
}

static json_t *strings_if_any(struct string_list list)
{
    return list.count > 0 ? json_from_strings(list) : NULL;
}

static struct blob configuration_of(const struct recipe *recipe, const char *architecture, struct blob layer)
{
    json_t *health = recipe->health_check.count == 0
                         ? NULL
                         : json_pack("{so sI sI}", "Test", json_from_strings(recipe->health_check),
                                     "Interval", 10 * NANOSECONDS, "Timeout", 5 * NANOSECONDS);
    json_t *settings =
        json_pack("{ss so so* so* so* so*}", "User", arena_format("%d:%d", CONTAINER_USER, CONTAINER_USER),
                  "Entrypoint", json_from_strings(recipe->entry_point), "Cmd",
                  strings_if_any(recipe->command), "Env", strings_if_any(recipe->variables), "Labels",
                  recipe->labels.count > 0 ? json_from_entries(recipe->labels) : NULL, "Healthcheck", health);

    /* With a fixed date, the same programs give the same image. */
    return blob_of(MEDIA_TYPE "config.v1+json",
                   text_of(json_pack("{ss ss ss so s{ss s[s]}}", "architecture",
                                     machine_architecture_as_image(architecture), "os", "linux", "created",
                                     "2000-01-01T00:00:00Z", "config", settings, "rootfs", "type", "layers",
                                     "diff_ids", layer.digest)));
}

static const char *with_tag(const char *name)
{
    return slice_has(slice_tail(slice_of(name), '/'), ':') ? name : arena_format("%s:latest", name);
}

/* containerd finds an image only by its full name. */
static const char *with_registry(const char *name)
{
    struct slice rest = slice_of(name);
    struct slice first = slice_cut(&rest, '/');

    if (rest.length == 0)
        return arena_format("docker.io/library/%s", name);
    return slice_has(first, '.') || slice_has(first, ':') || slice_equals(first, "localhost")
               ? name
               : arena_format("docker.io/%s", name);
}

static bool add_file(int archive, const char *path, struct slice content)
{
    return tar_add(archive, (struct tar_entry){path, 0444, .content = content});
}

static bool write_image(int archive, const char *name, struct blob configuration, struct blob layer)
{
    struct blob manifest = blob_of(
        MEDIA_TYPE "manifest.v1+json",
        text_of(json_pack("{si ss so s[o]}", "schemaVersion", 2, "mediaType", MEDIA_TYPE "manifest.v1+json",
                          "config", descriptor_of(configuration), "layers", descriptor_of(layer))));
    json_t *listed = descriptor_of(manifest);

    json_object_set_new(listed, "annotations",
                        json_pack("{ss ss}", "io.containerd.image.name", with_registry(name),
                                  "org.opencontainers.image.ref.name", with_registry(name)));
    struct slice index = text_of(json_pack("{si s[o]}", "schemaVersion", 2, "manifests", listed));
    struct slice for_docker = text_of(json_pack("[{ss s[s] s[s]}]", "Config", configuration.path + 1,
                                                "RepoTags", name, "Layers", layer.path + 1));

    return add_file(archive, "/oci-layout", slice_of("{\"imageLayoutVersion\":\"1.0.0\"}")) &&
           add_file(archive, "/index.json", index) && add_file(archive, "/manifest.json", for_docker) &&
           tar_add(archive, (struct tar_entry){"/blobs", 0755}) &&
           tar_add(archive, (struct tar_entry){"/blobs/sha256", 0755}) &&
           add_file(archive, manifest.path, manifest.bytes) &&
           add_file(archive, configuration.path, configuration.bytes) &&
           add_file(archive, layer.path, layer.bytes) && tar_finish(archive);
}

static bool wrap_layer(const struct recipe *recipe, const char *name, const char *architecture, int files,
                       int archive)
{
    size_t size = (size_t)lseek(files, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, files, 0);

    if (bytes == MAP_FAILED)
        return false;
    struct blob layer = blob_of(MEDIA_TYPE "layer.v1.tar", (struct slice){bytes, size});
    bool is_written =
        write_image(archive, with_tag(name), configuration_of(recipe, architecture, layer), layer);

    munmap(bytes, size);
    return is_written;
}

bool image_archive_write(const struct recipe *recipe, const char *name, const char *architecture, int archive,
                         struct error *error)
{
    int files = memfd_create("layer", MFD_CLOEXEC);
    bool is_written = recipe_write_files(recipe, architecture, files, error) &&
                      (wrap_layer(recipe, name, architecture, files, archive) ||
                       error_add(error, "cannot write the image: %s", strerror(errno)));

    close(files);
    return is_written;
}
