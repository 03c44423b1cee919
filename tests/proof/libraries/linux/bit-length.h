/* Linux's makefile for its trees' tests would generate this. */
#define CONFIG_64BIT 1
