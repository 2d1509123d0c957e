#include "sandbox/backend.h"

#include "program/message.h"

void backend_note_published(struct sandbox *sandbox, size_t index, const char *address)
{
    json_array_append_new(json_object_get(sandbox->record, "published"),
                          json_pack("{si ss}", "port", sandbox->spec->ports[index].inside, "url",
                                    arena_format("http://%s", address)));
}

void backend_end_sidecar(struct sandbox *sandbox)
{
    bool was_running = sandbox->sidecar.has_started && sandbox->sidecar.fd >= 0;
    struct child_result result = sidecar_link_end(&sandbox->sidecar);

    if (was_running && result.status != 0 && result.errors[0])
        message("the sidecar ended with status %d: %s", result.status, result.errors);
}
