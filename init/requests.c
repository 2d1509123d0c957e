#include "init/requests.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "init/init_config.h"
#include "init/processes.h"
#include "init/protocol.h"
#include "system/memory_kills.h"

unsigned long requests_memory_kills(void)
{
    return memory_kills("/sys/fs/cgroup") + memory_kills("/sys/fs/cgroup/memory");
}

void requests_answer(const char *line, bool is_frozen, int to)
{
    uint64_t number = strtoull(line + 1, NULL, 10);
    bool must_end =
        line[0] == INIT_REQUEST_END || (line[0] == INIT_REQUEST_TIMEOUT && !processes_has_finished(number));
    long killed = must_end && number > 0 ? processes_end_marked(number, is_frozen) : 0;

    if (killed >= 0)
        dprintf(to, "%" PRIu64 " %ld %lu\n", number, killed, requests_memory_kills());
    if (killed > 0)
        init_config_hand_back_files();
}
