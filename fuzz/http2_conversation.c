/* A client that speaks HTTP/2 inside opened TLS. Its parts are the frames that follow its preface. */
#include "fuzz/conversation.h"
#include "fuzz/target.h"

void target_run(struct slice input)
{
    conversation_run(input, true);
}
