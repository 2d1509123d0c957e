/* What init gives up before anything else runs. Each step ends the process if it fails. */
#pragma once

/* From root to a user without capabilities, for good. */
void confine_drop_privileges(void);

/* Hides init from the sandbox's other processes, and loads a seccomp filter that every command inherits. */
void confine_self(void);
