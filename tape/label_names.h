/* Names for text that the job makes up, such as the labels of its ranges. A job may make a new one
 * in every step, so together they get only a share of the name table, and give way by degrees:
 *
 *     step_5000/layer_3  ->  step_N/layer_3  ->  step_N/layer_N  ->  step*  ->  (other labels)
 *
 * Safe on any thread, with no lock and no allocation. */
#pragma once

#include "tape/records.h"

struct label_name {
    tape_name name;
    bool is_folded;    /* the name is not the label's own text, but one that it shares */
    tape_name example; /* of a folded one: a label that differs only in its numbers, or 0 */
};

struct label_name tape_intern_label(const char *text, size_t length);

/* Whether it has a counter or an id, for names that are seldom the job's own. */
bool tape_is_counted_label(const char *text, size_t length);
