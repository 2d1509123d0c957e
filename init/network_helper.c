#include "init/handover.h"
#include "init/protocol.h"
#include "init/report.h"
#include "init/roles.h"

#include <linux/nsfs.h>
#include <linux/sockios.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Whoever has made a user namespace has every capability in it, and gains none elsewhere. */
static bool enter_network_of(int socket)
{
    int network = ioctl(socket, SIOCGSKNS);
    int owner = network < 0 ? -1 : ioctl(network, NS_GET_USERNS);

    return owner >= 0 && setns(owner, CLONE_NEWUSER) == 0 && setns(network, CLONE_NEWNET) == 0;
}

/* The sandbox's init holds the link too, so an exit alone would leave the sidecar waiting. */
static void hang_up_after_failure(int status, void *unused)
{
    (void)unused;
    if (status != EXIT_SUCCESS)
        shutdown(INIT_SOCKETS_FD, SHUT_RDWR);
}

int network_helper_main(char **arguments)
{
    static struct handover handover;

    (void)arguments;
    on_exit(hang_up_after_failure, NULL);
    handover_serve(INIT_SOCKETS_FD, enter_network_of(INIT_NETWORK_FD) ? NULL : "enter the sandbox's network",
                   &handover);
    report_end();
    return EXIT_SUCCESS;
}
