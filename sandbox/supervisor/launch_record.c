#include "sandbox/supervisor/launch_record.h"
#include "system/machine.h"

void launch_record_write(struct supervisor *supervisor)
{
    const struct sandbox *sandbox = supervisor->sandbox;
    const struct spec *spec = sandbox->spec;
    struct audit_record record;

    log_writer_begin(&supervisor->log, &record, "launch");
    audit_record_text(&record, "launched_by", spec->launched_by);
    if (spec->owner)
        audit_record_bytes(&record, "owner", slice_first(slice_of(spec->owner), 64));
    audit_record_text(&record, "machine", machine_describe()->nodename);
    if (spec->image)
        audit_record_text(&record, "image", spec->image);
    if (sandbox->state.labels.count > 0)
        audit_record_rest(&record, "labels", slice_of(string_list_join(sandbox->state.labels, ",")));
    log_writer_report(&supervisor->log, &record, LOG_FREE);
}
