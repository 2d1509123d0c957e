/* What a sandbox sends to the filter of the ssh agent. The first part is a host key, and the rest a request.
 */
#include "fuzz/target.h"
#include "sandbox/ssh/agent_session.h"
#include "sandbox/ssh/host_signature.h"

void target_run(struct slice input)
{
    struct agent_session unbound = {0};
    struct agent_session bound = {.id = "session", .id_length = strlen("session")};
    struct slice key = target_take_part(&input);

    /* A weak key can make any signature valid, but only the operator's keys are ever tried. */
    if (host_signature_is_valid(key, input, slice_of("session")))
        HOLDS(slice_contains(key, "ssh-") || slice_contains(key, "ecdsa-"));
    HOLDS(!agent_session_admits(&unbound, input));
    if (agent_session_admits(&bound, input))
        HOLDS(slice_equals(input, "\013") ||
              (slice_contains(input, "session2") && slice_contains(input, "ssh-connection")));
}
