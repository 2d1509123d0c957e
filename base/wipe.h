/* Keeps secrets out of freed memory. */
#pragma once

/* As free(3), after overwriting the whole block. */
void wipe_free(void *block);

/* From now on jansson frees in that way. A program that sends or takes secrets as JSON calls this first. */
void wipe_json_from_now_on(void);
