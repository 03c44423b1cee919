#pragma once

#include "common/model/filter.h"
#include "common/model/signature.h"
#include "common/model/site.h"
#include "prologue/assembler.h"

namespace probec {

// A variant's main function: filter, fetch, call the handler, record. With no handler it records
// every hit. At a return site it starts from what `entry_prologue` saved.
// `name` is the event's. A tail call's target has no prologue.
Code prologue(const Site& site, const Signature* handler, const Filter& filter = {},
              const Sink& sink = {}, const std::string& name = {});

// What runs on entry to a function whose return is probed.
Code entry_prologue(const Site& site, const Filter& filter = {}, const Sink& sink = {});

// A function of (context, payload, slide) that only fetches, for a site in the kernel proper. The
// slide is how far the kernel is from its link-time addresses.
Code fetch_function(const Site& site, bool on_entry);

// One line per instruction, in the verifier's notation.
std::vector<std::string> disassemble(const Code& code);

} // namespace probec
