#include "compiler/object/source_map.h"
#include "compiler/object/stored_sites.h"
#include "loader/environment.h"
#include "loader/verifier.h"
#include "prologue/plan.h"
#include "support/property.h"

#include <algorithm>

namespace probec::testing {
namespace {

TEST(Environment, LockedMemoryIsBlamedOnlyWhereItCounts) {
    Permissions root{0x050a00, true, true, false, 65536};
    EXPECT_NE(hint_for_refusal(EPERM, root).find("locked-memory limit is 64 KiB"),
              std::string::npos);
    root.kernel_version = 0x060100;
    EXPECT_EQ(hint_for_refusal(EPERM, root).find("locked-memory"), std::string::npos);
    root.locked_down = true;
    EXPECT_NE(hint_for_refusal(EPERM, root).find("lockdown"), std::string::npos);
}

TEST(Linker, ARegisterIsSetOnlyIfEveryPathSetsIt) {
    Assembler out;
    out.call(BPF_FUNC_ktime_get_ns);
    out.set(R3, 1);
    const auto skip = out.jump_if(BPF_JEQ, R0, i64{0});
    out.set(R4, 1);
    out.land(skip);
    out.exit();
    const std::vector<u16> set = initialised_registers({out.finish().instructions}, nullptr);
    EXPECT_EQ(set[0], 0b111110);
    EXPECT_EQ(set[4] & 0b111000, 0b001000);
}

TEST(Verifier, LongLogIsCutToItsEnd) {
    std::string log;
    for (int i = 0; i < 100; i++)
        log += std::to_string(i) + ": (bf) r1 = r2\n";
    log += "R0 invalid mem access 'map_value_or_null'\n\nVerification failed: Null\n\n"
           "Suggestion:\n  Test it.\n\nprocessed 100 insns\n";
    const Code code;
    const Body body;
    const Diagnostic refusal =
        explain_refusal(log, {.handler = {50, 200}}, {code, "", "h", &body}, nullptr);
    EXPECT_EQ(refusal.message,
              "the kernel's verifier refused 'h': R0 invalid mem access 'map_value_or_null'");
    ASSERT_EQ(refusal.notes.size(), 2U);
    EXPECT_EQ(refusal.notes[0].find("96:"), std::string::npos);
    EXPECT_EQ(refusal.notes[1], "check the result for NULL before using it");
}

// The sample is fleet.bpf.c, resolved for Debian's 6.1.195 and 6.12.122.
TEST(StoredSites, FormatOneGivesItsSitesAndLocations) {
    const std::string bytes = read_file(PROBEC_SOURCE_DIR "/tests/samples/sites-v1.o", 1 << 20);
    const BpfObject object = read_object("sample", {bytes.begin(), bytes.end()});
    ASSERT_EQ(object.sites->kernels.size(), 2U);
    const StoredKernel& kernel = object.sites->kernels[0];
    EXPECT_EQ(kernel.release, "6.1.0-59-cloud-amd64");
    const Probe& copy = kernel.probes.at("module=vmlinux;copy=copy_from_user@kernel/sys.c n");
    EXPECT_EQ(std::ranges::count_if(copy.sites, &Site::inlined), 11);
    const Site& leave =
        kernel.probes.at("module=vmlinux;leave=do_sched_setscheduler%return $retval policy")
            .sites.at(0);
    EXPECT_EQ(to_text(leave.arguments.at(0).location.value(), x86_64()), "(s32)%ax");
    EXPECT_TRUE(leave.arguments.at(1).on_entry);
    EXPECT_EQ(leave.exits.at(0).attach_at.offset - leave.attach_at.offset, 277U);
}

// The sample is paths.bpf.c, resolved for Debian's 6.1.195. The offsets are gdb's.
TEST(StoredSites, FormatTwoGivesPathsTasksAndStyles) {
    const std::string bytes = read_file(PROBEC_SOURCE_DIR "/tests/samples/sites-v2.o", 1 << 20);
    const BpfObject object = read_object("sample", {bytes.begin(), bytes.end()});
    const Probe& probe = object.sites->kernels.at(0).probes.begin()->second;
    const std::vector<Argument>& arguments = probe.sites.at(0).arguments;
    EXPECT_EQ(probe.alternative, 1U);
    EXPECT_EQ(to_text(arguments.at(0).location.value(), x86_64()),
              "path of dentry kernel64[%di+24] on mount kernel64[%di+16]");
    EXPECT_EQ(to_text(arguments.at(1).location.value(), x86_64()), "(s32)kernel32[task+2416]");
    EXPECT_EQ(arguments.at(2).type->style, ValueType::Style::Flags);
}

// The sample is keepers.bpf.c, resolved for the same kernel.
TEST(StoredSites, FormatTwoGivesGuardsKeepersAndBreakpoints) {
    const std::string bytes =
        read_file(PROBEC_SOURCE_DIR "/tests/samples/sites-v2-keepers.o", 1 << 20);
    const BpfObject object = read_object("sample", {bytes.begin(), bytes.end()});
    std::map<std::string, Site> first;
    for (const auto& [section, probe] : object.sites->kernels.at(0).probes)
        first[probe.name] = probe.sites.at(0);
    EXPECT_EQ(to_text(first.at("guarded").guard, x86_64()), "((kernel8[%ip-6] | 2) == 235) ^ 1");
    EXPECT_EQ(first.at("inlined__return").exits.size(), 2U);
    EXPECT_EQ(to_text(first.at("inlined__return").call_key, x86_64()), "%sp");
    const Site& kept = first.at("kept");
    EXPECT_EQ(to_text(kept.arguments.at(0).location.value(), x86_64()),
              "(s32)kept(%di at do_sched_setscheduler+0)");
    EXPECT_EQ(kept_words(kept).at(0)->keepers.at(0).attach_at.offset, kept.address - kept.offset);
    EXPECT_TRUE(first.at("notrace").needs_breakpoint);
}

TEST(StoredSites, ChangedTextIsRefusedOrGivesPrologues) {
    ElfFile file(PROBEC_SOURCE_DIR "/tests/samples/sites-v1.o");
    const std::string whole(text_of(file.contents(".probec.sites")));
    for_all([&] {
        std::string text = whole;
        const size_t at = text.find_first_of("0123456789", Choices::below(text.size() - 2));
        text.insert(at, std::array{"9", "-", "77777777777", "[", "1e"}[Choices::below(5)]);
        try {
            Plan plan;
            for (const StoredKernel& kernel : decode_sites(text, "sample").kernels)
                for (const auto& [section, probe] : kernel.probes)
                    plan.add_probe({probe});
            return !plan.variants.empty();
        } catch (const Error& error) {
            return !error.diagnostic.notes.empty();
        }
    });
}

TEST(SourceMap, FollowsASectionThroughPiecesEscapesAndComments) {
    const std::string source = "/* \"e=f a\\tb\" */\r\nSEC(\"e=f \" // \"\r\n    \"a\\tb\")\r\nint "
                               "h(void *c, int ab, int b)\r\n{";
    const SourceMap map({.section = "e=f a\tb", .file = "s.c", .line = 4}, source);
    const SourcePosition place = map.position_in_section({6, 1});
    EXPECT_EQ(std::tuple(place.line, place.column, place.text),
              std::tuple(3U, 9U, "    \"a\\tb\")"));
    EXPECT_EQ(map.position_of_parameter("b").column, 28U);
}

} // namespace
} // namespace probec::testing
