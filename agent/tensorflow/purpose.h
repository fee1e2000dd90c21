/* Tells what a graph is for from its nodes. That needs no op to be recorded, and sees into graphs
 * that XLA compiles. */
#pragma once

#include "agent/tensorflow/cxx.h"
#include "tape/records.h"

/* What a node says about its graph, as bits that add up over the graph. They fit in a byte. */
unsigned purpose_clues(struct string_view name, struct string_view type);

/* The kind of span for a call of a graph with these clues. */
enum tape_span_kind purpose_of(unsigned clues, bool has_results);
