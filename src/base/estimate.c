#include "base/estimate.h"

#include <math.h>

/* Beyond this the distribution hardly changes. */
enum { MAX_DEGREES = 120 };

void estimate_add_error(struct estimate *estimate, double variance, double degrees_of_freedom)
{
	estimate->variance += variance;
	estimate->variance_doubt += variance * variance / degrees_of_freedom;
}

/* The chance that |t| is under sqrt(degrees) * tan(angle), which is a finite series. */
static double student_within(unsigned degrees, double angle)
{
	double cosine = cos(angle);
	double term = degrees % 2 ? cosine : 1;
	double sum = 0;

	for (unsigned power = degrees % 2; power + 2 <= degrees; power += 2) {
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	return degrees % 2 ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum;
}

double student_critical(unsigned degrees_of_freedom, double chance)
{
	double low = 0;
	double high = M_PI_2;

	for (int step = 0; step < 40; step++) {
		double middle = (low + high) / 2;

		*(student_within(degrees_of_freedom, middle) < 1 - chance ? &low : &high) = middle;
	}
	return sqrt(degrees_of_freedom) * tan(low);
}

double estimate_margin(const struct estimate *left, const struct estimate *right, double chance)
{
	double variance = left->variance + right->variance;

	if (!(variance > 0))
		return 0;
	/* Satterthwaite's approximation, rounded down to stay on the safe side. */
	double degrees = variance * variance / (left->variance_doubt + right->variance_doubt);

	return student_critical((unsigned)fmin(fmax(degrees + 1e-6, 1), MAX_DEGREES), chance) *
	       sqrt(variance);
}
