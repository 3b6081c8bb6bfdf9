/*
 * The turns that two threads take at a ring of slots: one fills them, and the other empties them in
 * the same order. The slots themselves are the user's.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t has_changed;
	unsigned slot_count;
	uint64_t pushed;
	uint64_t popped;
	bool is_closed;
};

void queue_init(struct queue *queue, unsigned slot_count);
void queue_free(struct queue *queue);
/* From then on, the waits return -1. */
void queue_close(struct queue *queue);

/* Returns the slot to fill. A full queue must first fall to half, so that wakeups are few. */
int queue_wait_for_room(struct queue *queue);
void queue_push(struct queue *queue);
void queue_wait_until_empty(struct queue *queue);
/* How many have been emptied, in all. */
uint64_t queue_popped(struct queue *queue);

/* Returns the slot to empty. */
int queue_wait_for_item(struct queue *queue);
void queue_pop(struct queue *queue);
