/* Measured values with their uncertainty, and Welch's test of the difference between two. */
#pragma once

/* A zeroed one is exactly 0. */
struct estimate {
	double value;
	double variance;
	double variance_doubt; /* each part's variance squared over its degrees of freedom */
};

/* Adds an independent source of error, whose variance was itself estimated. */
void estimate_add_error(struct estimate *estimate, double variance, double degrees_of_freedom);

/* The difference that chance alone exceeds with this probability, in either direction. */
double estimate_margin(const struct estimate *left, const struct estimate *right, double chance);

/* The value that Student's t exceeds in size with this probability. */
double student_critical(unsigned degrees_of_freedom, double chance);
