/* A client that speaks HTTP/1 inside opened TLS. */
#include "fuzz/conversation.h"
#include "fuzz/target.h"

void target_run(struct slice input)
{
    conversation_run(input, false);
}
