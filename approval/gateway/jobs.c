#include "approval/gateway/jobs.h"

#include "base/macros.h"

static void start(struct job *job);

static void run(uv_work_t *work)
{
    struct job *job = CONTAINER_OF(work, struct job, work);

    if (!job->is_cancelled)
        job->run(job);
}

static void on_done(uv_work_t *work, int status)
{
    struct job *job = CONTAINER_OF(work, struct job, work);
    struct link *readers = &job->jobs->readers;

    (void)status;
    if (job->reads_logs)
        list_remove(&job->link);
    if (job->reads_logs && !list_is_empty(readers))
        start(CONTAINER_OF(readers->next, struct job, link));
    job->on_done(job);
}

static void start(struct job *job)
{
    INVARIANT(uv_queue_work(job->jobs->loop, &job->work, run, on_done) == 0);
}

void jobs_init(struct jobs *jobs, uv_loop_t *loop)
{
    jobs->loop = loop;
    list_init(&jobs->readers);
}

void jobs_add(struct jobs *jobs, struct job *job)
{
    job->jobs = jobs;
    if (job->reads_logs)
        list_append(&jobs->readers, &job->link);
    if (!job->reads_logs || jobs->readers.next == &job->link)
        start(job);
}

void jobs_cancel_readers(struct jobs *jobs)
{
    for (struct link *link = jobs->readers.next; link != &jobs->readers; link = link->next)
        CONTAINER_OF(link, struct job, link)->is_cancelled = true;
}
