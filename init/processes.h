/* Acts on many processes at once. */
#pragma once

/* Ends every descendant of this process, which must be a subreaper, and waits for them. */
void processes_end_descendants(void);

/* Once all have been sent SIGSTOP twice: kills those that have been continued since. */
void processes_end_woken(void);
