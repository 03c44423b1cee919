// `why --drops`: the packets that the kernel drops, from the tracepoint skb:kfree_skb.
#pragma once

#include "commands/planning/script.h"
#include "commands/tracing/client.h"
#include "commands/why/options.h"

namespace probec {

Script read_drops(const WhyOptions& options);
std::unique_ptr<Client> drop_explainer(const Plan& plan, Resolver& resolver);

// "protocol" and, as far as the packet has them, "source", "source_port", "destination" and
// "destination_port". `packet` begins at the network header, and `type` is its EtherType.
Value::Members describe_packet(u64 type, Bytes packet);

} // namespace probec
