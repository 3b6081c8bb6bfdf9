#include "base/queue.h"

void queue_init(struct queue *queue, unsigned slot_count)
{
	*queue = (struct queue){.slot_count = slot_count};
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->has_changed, NULL);
}

void queue_free(struct queue *queue)
{
	pthread_cond_destroy(&queue->has_changed);
	pthread_mutex_destroy(&queue->lock);
}

static void unlock_and_tell(struct queue *queue, bool is_news)
{
	pthread_mutex_unlock(&queue->lock);
	if (is_news)
		pthread_cond_broadcast(&queue->has_changed);
}

void queue_close(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_closed = true;
	unlock_and_tell(queue, true);
}

static uint64_t filled(const struct queue *queue)
{
	return queue->pushed - queue->popped;
}

static void sleep_until_left(struct queue *queue, unsigned left)
{
	while (filled(queue) > left && !queue->is_closed)
		pthread_cond_wait(&queue->has_changed, &queue->lock);
}

static int unlock_with_slot(struct queue *queue, uint64_t number)
{
	int slot = queue->is_closed ? -1 : (int)(number % queue->slot_count);

	pthread_mutex_unlock(&queue->lock);
	return slot;
}

int queue_wait_for_room(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	if (filled(queue) == queue->slot_count)
		sleep_until_left(queue, queue->slot_count / 2);
	return unlock_with_slot(queue, queue->pushed);
}

void queue_push(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->pushed++;
	unlock_and_tell(queue, filled(queue) == 1);
}

void queue_wait_until_empty(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	sleep_until_left(queue, 0);
	pthread_mutex_unlock(&queue->lock);
}

uint64_t queue_popped(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	uint64_t popped = queue->popped;

	pthread_mutex_unlock(&queue->lock);
	return popped;
}

int queue_wait_for_item(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (!filled(queue) && !queue->is_closed)
		pthread_cond_wait(&queue->has_changed, &queue->lock);
	return unlock_with_slot(queue, queue->popped);
}

void queue_pop(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->popped++;
	unlock_and_tell(queue, filled(queue) == queue->slot_count / 2 || !filled(queue));
}
