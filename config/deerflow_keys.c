#include "config/deerflow_keys.h"

/* clang-format off */
static const char *const at_the_top[] = {
    "acp_agents", "agent_storage", "agents_api", "auth", "authorization", "channel_connections", "channels",
    "checkpointer", "circuit_breaker", "config_version", "database", "dedupe_storage", "extensions",
    "guardrails", "input_polish", "llm_call", "log_level", "logging", "loop_detection", "max_recursion_limit",
    "mcp_tasks", "memory", "models", "plugins", "read_before_write", "run_events", "run_ownership",
    "safety_finish_reason", "scheduler", "skill_evolution", "skill_scan", "skills", "stream_bridge",
    "subagent_batches", "subagent_runtime", "subagents", "suggestions", "summarization", "task_continuity",
    "title", "token_budget", "token_usage", "tool_groups", "tool_output", "tool_progress", "tool_search",
    "tools", "tracing", "uploads", "verification", NULL};

static const char *const under_sandbox[] = {
    "acquire_timeout", "allow_host_bash", "bash_command_timeout", "bash_output_max_chars", "burst_limit",
    "container_prefix", "health_check_skip_seconds", "ls_output_max_chars", "overflow_policy", "ownership",
    "port", "provisioner_api_key", "provisioner_url", "read_file_output_max_chars", "replicas",
    "thread_data_mounts", "use",
    /* Those of its other providers: BoxLite, E2B and Tenki. */
    "api_key", "cpu_cores", "cpus", "domain", "home_dir", "max_duration", "memory_mb", "memory_mib",
    "project_id", "sticky", "template", "workspace_id", NULL};
/* clang-format on */

bool deerflow_keys_has(const struct config_field *field, bool is_under_sandbox)
{
    struct slice word = field->key->text;

    /* DeerFlow has a block and a list of these names. With one value, they stand for our flags. */
    if (field->value->kind == NODE_SCALAR && (slice_equals(word, "memory") || slice_equals(word, "tools")))
        return false;
    if (is_under_sandbox && field->value->kind == NODE_SEQUENCE)
        return false; /* none of its own is a list, and "domain: [...]" is a lost list of ours */
    for (const char *const *name = is_under_sandbox ? under_sandbox : at_the_top; *name; name++) {
        if (slice_equals(word, *name))
            return true;
    }
    return false;
}
