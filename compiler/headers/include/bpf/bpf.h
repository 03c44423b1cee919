#include "../bpf.h"
