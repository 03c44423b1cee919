/* Linux's makefile for its trees' tests would generate this. Small nodes make a deep XArray. */
#define XA_CHUNK_SHIFT 3
