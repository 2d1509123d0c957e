#include "docker/workload_limits.h"

#include "base/notice.h"

#define DEFAULT_MILLICPUS 2000
#define DEFAULT_PROCESSES 512
#define NANOCPUS_PER_MILLICPU 1000000

void workload_limits_set(const struct engine_facts *facts, json_t *host_config, struct resources limits)
{
    json_int_t most_millicpus = 1000 * (json_int_t)facts->cores; /* the engine refuses more */

    if (facts->limits_memory && limits.memory)
        json_object_update_new(host_config, json_pack("{sI sI}", "Memory", (json_int_t)limits.memory,
                                                      "MemorySwap", (json_int_t)limits.memory));
    if (facts->limits_cpus && limits.millicpus)
        json_object_set_new(
            host_config, "NanoCpus",
            json_integer(NANOCPUS_PER_MILLICPU *
                         (limits.millicpus < most_millicpus ? limits.millicpus : most_millicpus)));
    if (facts->limits_processes && limits.processes)
        json_object_set_new(host_config, "PidsLimit", json_integer(limits.processes));
}

struct resources workload_limits_of(const struct layout *layout)
{
    struct resources limits = layout->spec->settings.resources;

    limits.memory = limits.memory ? limits.memory : WORKLOAD_DEFAULT_MEMORY;
    limits.millicpus = limits.millicpus ? limits.millicpus : DEFAULT_MILLICPUS;
    limits.processes = limits.processes ? limits.processes : DEFAULT_PROCESSES;
    return limits;
}

static const char *cause_for(const struct engine_facts *facts, const char *controller)
{
    if (!facts->can_pause)
        return arena_format("rootless %s has cgroups only in version 2 and under systemd", facts->name);
    return arena_format(facts->is_rootless ? "systemd has not delegated the %s cgroup to your user"
                                           : "the engine's kernel has no %s cgroup that can hold it",
                        controller);
}

void workload_limits_warn(const struct layout *layout)
{
    const struct resources *wanted = &layout->spec->settings.resources;
    const struct engine_facts *facts = &layout->facts;

    if (wanted->memory && !facts->limits_memory)
        notice("warning: the memory limit holds only for each process's own data, and allocations fail at "
               "it, as %s",
               cause_for(facts, "memory"));
    if (wanted->millicpus && !facts->limits_cpus)
        notice("warning: the limit on CPUs is not applied, as %s", cause_for(facts, "cpu"));
    if (wanted->processes && !facts->limits_processes)
        notice("warning: the limit on processes is not applied, as %s", cause_for(facts, "pids"));
}
