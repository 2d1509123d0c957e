#pragma once

/* In a command's process, before its exec: adds the hook to NODE_OPTIONS, if the Node on PATH needs it. */
void node_warning_silence(void);
