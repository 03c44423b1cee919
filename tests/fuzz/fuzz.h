// What the fuzz targets share. Any input may be refused, but only with an Error.
#pragma once

#include "common/base/error.h"
#include "prologue/plan.h"

// Each target defines this.
void try_input(probec::Bytes input);

extern "C" int LLVMFuzzerTestOneInput(const probec::u8* data, size_t size);

// All that a run does with a probe short of the kernel: prologues, and a hit in every layout.
void use_probe(const probec::Probe& probe, const probec::Signature& handler = {});
