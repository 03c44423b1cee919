#pragma once

#include "model/signature.h"
#include "model/site.h"
#include "model/treatment.h"
#include "prologue/assembler.h"

namespace probec {

// A variant's main function: filter, fetch, call the handler, record. With no handler it records
// every hit. At a return site it starts from what `entry_prologue` saved.
// `name` is the event's. A tail call's target has no prologue.
Code prologue(const Site& site, const Signature* handler, const Treatment& treatment = {},
              const std::string& name = {});

// What runs on entry to a function whose return is probed.
Code entry_prologue(const Site& site, const Treatment& treatment = {});

// One line per instruction, in the verifier's notation.
std::vector<std::string> disassemble(const Code& code);

} // namespace probec
