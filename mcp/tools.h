/* What the tools do. Each runs in a process of its own, takes checked arguments, and returns a result. */
#pragma once

#include <jansson.h>

#include "sandbox/state.h"

typedef json_t *tool_function(const struct sandbox_state *state, const json_t *arguments);

tool_function run_tool_call;
tool_function file_tools_read;
tool_function file_tools_write;
tool_function file_tools_list;

/* In seconds. */
uint32_t run_tool_timeout(const struct sandbox_state *state, const json_t *arguments);
