/* Answers the API server's AdmissionReviews. */
#pragma once

#include "kubernetes/injection.h"

enum admission_step {
    ADMISSION_MUTATE,
    ADMISSION_VALIDATE, /* after every other webhook has changed the pod */
};

/* Takes any bytes. NULL if they are no AdmissionReview. It uses the arena. */
json_t *admission_answer(struct slice review, enum admission_step step,
                         const struct injection_settings *settings);
