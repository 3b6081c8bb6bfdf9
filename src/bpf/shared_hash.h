/* What the hash functions of the kernel side and of user space share. */
#pragma once

/* 2^64 over the golden ratio. Multiplying by it spreads a number's bits into the high ones. */
#define GOLDEN_RATIO 0x9e3779b97f4a7c15
