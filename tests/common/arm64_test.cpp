// Runs instructions on an emulated processor, and compares what they did with what probec says.
#include "common/arch/arch.h"
#include "common/base/text.h"
#include "common/elf/elf_file.h"
#include "support/property.h"
#include "support/shell.h"

#include <fmt/core.h>

#include <cstring>
#include <filesystem>

namespace probec::testing {
namespace {

constexpr u64 program_address = 0x400000;
constexpr u64 state_address = 0x800000;

// The instructions use x0 to x3, and x4 points into the middle of `memory`.
struct State {
    u64 registers[5];
    u64 flags;
    u8 memory[128];

    [[nodiscard]] World world() const {
        return {[this](u32 number) { return number < 5 ? registers[number] : flags; },
                [this](u64 address, u64 size, Space) {
                    u64 value = 0;
                    std::memcpy(&value, &memory[address - state_address - offsetof(State, memory)],
                                size);
                    return std::optional(value);
                }};
    }
};

std::string assemble(const std::string& text) {
    const std::string path = ::testing::TempDir() + "probec-arm64-" + std::to_string(getpid());
    write_text(path, text);
    const std::string object =
        shell(PROBEC_TEST_CLANG " --target=aarch64 -march=armv8.4-a -c -x assembler -o - " + path);
    std::filesystem::remove(path);
    ElfFile file("test.o", {object.begin(), object.end()});
    return std::string(text_of(file.contents(".text")));
}

// Runs each of `words` from each of the states, which the program reads and writes in turn.
std::vector<State> run_on_arm64(const std::vector<u32>& words, const std::vector<State>& states) {
    std::string text = fmt::format("mov x20, #{}\n", state_address);
    const auto transfer = [](int file, int call) {
        return fmt::format("mov x0, #{}; mov x1, x20; mov x2, #{}; mov x8, #{}; svc #0\n", file,
                           sizeof(State), call);
    };
    std::string input;
    for (const u32 word : words) {
        text += fmt::format("mov x21, #{}\n1: {} ldp x0, x1, [x20]; ldp x2, x3, [x20, #16]; ldp "
                            "x4, x9, [x20, #32]\n"
                            "msr nzcv, x9; .inst {}; mrs x9, nzcv\n"
                            "stp x0, x1, [x20]; stp x2, x3, [x20, #16]; stp x4, x9, [x20, #32]\n"
                            "{} subs x21, x21, #1; b.ne 1b\n",
                            states.size(), transfer(0, 63), word, transfer(1, 64));
        input.append(reinterpret_cast<const char*>(states.data()), states.size() * sizeof(State));
    }
    const std::string code = assemble(text + "mov x0, #0; mov x8, #93; svc #0\n");
    struct {
        Elf64_Ehdr file{{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT}};
        Elf64_Phdr segments[2]{};
    } head;
    head.file.e_type = ET_EXEC;
    head.file.e_machine = EM_AARCH64;
    head.file.e_version = EV_CURRENT;
    head.file.e_entry = program_address + sizeof head;
    head.file.e_phoff = head.file.e_ehsize = sizeof head.file;
    head.file.e_phentsize = sizeof(Elf64_Phdr);
    head.file.e_phnum = 2;
    const u64 size = sizeof head + code.size();
    head.segments[0] = {PT_LOAD, PF_R | PF_X, 0, program_address, 0, size, size, 4096};
    head.segments[1] = {PT_LOAD, PF_R | PF_W, 0, state_address, 0, 0, sizeof(State), 4096};
    const std::string path = ::testing::TempDir() + "probec-arm64-" + std::to_string(getpid());
    write_text(path, std::string(reinterpret_cast<const char*>(&head), sizeof head) + code);
    write_text(path + ".in", input);
    const std::string output =
        shell(fmt::format("chmod +x {0} && qemu-aarch64 {0} <{0}.in && rm {0} {0}.in", path));
    std::vector<State> after(output.size() / sizeof(State));
    std::memcpy(after.data(), output.data(), after.size() * sizeof(State));
    return after;
}

std::vector<State> some_states() {
    constexpr u64 values[] = {
        0, 1, 37, 0x8080, 0x7fffffff, 0x80000000, 0xfedcba9876543210, u64{1} << 63, ~u64{0}};
    std::vector<State> states;
    for (const u64 first : values)
        for (const u64 second : values) {
            State& state =
                states.emplace_back(State{{0x0123456789abcdef, first, second, states.size() % 4,
                                           state_address + offsetof(State, memory) + 64},
                                          (states.size() % 16) << 28});
            for (size_t at = 0; at < sizeof state.memory; at++)
                state.memory[at] = static_cast<u8>((at * 73) + states.size());
        }
    return states;
}

std::vector<u32> words_of(std::string_view instructions) {
    const std::string code = assemble(std::string(instructions));
    std::vector<u32> words(code.size() / 4);
    std::memcpy(words.data(), code.data(), code.size());
    return words;
}

Bytes code_of(const u32& word) {
    return {reinterpret_cast<const u8*>(&word), sizeof word};
}

// With `is_known`, every change must be predicted. Otherwise it must only be allowed for.
void compare(const u32& word, const State& before, const State& after, bool is_known) {
    const InstructionSet& set = arm64().code;
    const Effects effects = set.effects(code_of(word), 0);
    const Semantics semantics = set.semantics(code_of(word));
    const auto value = [&](const Expr& tree) { return evaluate(tree, before.world()).value_or(0); };
    State expected = before;
    for (u32 number = 0; number < 5; number++)
        if (!is_known && (effects.writes >> number & 1) != 0)
            expected.registers[number] = after.registers[number];
    for (const Assignment& one : set.assignments(code_of(word), Space::User))
        expected.registers[one.number] = value(one.value);
    if ((effects.writes >> set.flags_register & 1) != 0)
        expected.flags = semantics.comparison ? set.flags_after(*semantics.comparison,
                                                                value(semantics.comparison->left),
                                                                value(semantics.comparison->right))
                         : is_known           ? before.flags
                                              : after.flags;
    for (const auto& store : {semantics.store, semantics.second_store})
        if (store && store->address && effects.stores) {
            const u64 at = value(store->address) - state_address - offsetof(State, memory);
            const u64 stored = store->value ? value(store->value) : 0;
            if (store->value || !is_known)
                std::memcpy(&expected.memory[at],
                            store->value ? static_cast<const void*>(&stored) : &after.memory[at],
                            store->size);
        } else if (store && effects.stores && !is_known) {
            std::ranges::copy(after.memory, expected.memory);
        }
    ASSERT_EQ(hex_of({reinterpret_cast<const u8*>(&expected), sizeof expected}),
              hex_of({reinterpret_cast<const u8*>(&after), sizeof after}));
    ASSERT_NE(effects.writes, ~u64{0});
}

void check(std::string_view instructions, bool is_known) {
    const std::vector<u32> words = words_of(instructions);
    const std::vector<State> states = some_states();
    const std::vector<State> after = run_on_arm64(words, states);
    ASSERT_EQ(after.size(), words.size() * states.size());
    for (size_t i = 0; i < after.size() && !::testing::Test::HasFailure(); i++) {
        SCOPED_TRACE(split(instructions, ';').at(i / states.size()));
        compare(words[i / states.size()], states[i % states.size()], after[i], is_known);
    }
}

TEST(Arm64, ArithmeticAgreesWithTheProcessor) {
    check("add x0,x1,#4095; sub w0,w1,#1,lsl #12; cmp w1,#37; cmn x1,#1; adds w0,w1,w2,lsl #3;"
          "subs x0,x1,x2,asr #7; sub w0,w1,w2,lsr #31; neg x0,x2; add x0,x1,w2,sxtb #2;"
          "cmp x1,w2,uxth; add w0,w1,w2,sxth; and x0,x1,#0xfffffffffffffff0; mov w0,#0x55555555;"
          "eor x0,x1,#0x00ff00ff00ff00ff; orr w0,w1,#0x80000001; tst w1,#0x80000000; tst x1,x1;"
          "bics w0,w1,w2,ror #9; mvn x0,x1; eon w0,w1,w2,asr #4; orr x0,x1,x2,ror #63; mov w0,w1;"
          "mov w0,#-22; mov x0,#-4096; mov x0,#0x12340000; movk x0,#7,lsl #32; movk w0,#7;"
          "lsl w0,w1,#5; lsl x0,x1,#63; lsr w0,w1,#1; asr w0,w1,#3; asr x0,x1,#63; sxtw x0,w1;"
          "sxtb w0,w1; ubfx x0,x1,#4,#12; sbfx w0,w1,#7,#1; ubfiz x0,x1,#3,#32; sbfiz x0,x1,#2,#32;"
          "bfi w0,w1,#8,#4; bfxil x0,x1,#60,#4; extr w0,w1,w2,#5; extr x0,x1,x2,#0; ror x0,x1,#9;"
          "lsl w0,w1,w2; lsr x0,x1,x2; asr w0,w1,w2; ror w0,w1,w2; ror x0,x1,x2; mul w0,w1,w2;"
          "msub x0,x1,x2,x0; smaddl x0,w1,w2,x0; umull x0,w1,w2; nop; dmb ish; bti c",
          true);
}

TEST(Arm64, ChoicesAgreeWithTheProcessor) {
    check("csel x0,x1,x2,eq; csel w0,w1,w2,ne; csinc x0,x1,x2,hs; csinv w0,w1,w2,lo;"
          "csneg x0,x1,x2,mi; cset w0,pl; csetm x0,vs; cset w0,vc; cset w0,hi; cset w0,ls;"
          "cset w0,ge; cset w0,lt; cset w0,gt; cset w0,le; csel x0,x1,x2,al; csel x0,x1,x2,nv",
          true);
}

TEST(Arm64, LoadsAndStoresAgreeWithTheProcessor) {
    check(
        "ldr x0,[x4,#16]; ldr w0,[x4,#4]; ldrb w0,[x4,#3]; ldrsb w0,[x4,#3]; ldrsh x0,[x4,#6];"
        "ldrsw x0,[x4,#8]; ldur x0,[x4,#-9]; ldr x0,[x4,#8]!; ldrh w0,[x4],#-2;"
        "ldr x0,[x4,x3,lsl #3]; ldrb w0,[x4,w3,uxtw]; ldr w0,[x4,w3,sxtw #2]; ldar w0,[x4];"
        "ldxr x0,[x4]; ldapur w0,[x4,#-4]; ldp x0,x1,[x4,#-16]; ldp w0,w1,[x4],#8;"
        "ldpsw x0,x1,[x4,#8]!; ldp x4,x1,[x4]; str x1,[x4,#8]; strb w1,[x4,#1]; sturh w1,[x4,#-3];"
        "str wzr,[x4],#4; str x1,[x4,x3,lsl #3]; stp x1,x2,[x4,#-32]!; stp w1,wzr,[x4,#4];"
        "stlr w1,[x4]; prfm pldl1keep,[x4,#8]; ldr q0,[x4],#16; ldp d0,d1,[x4,#16]!",
        true);
}

TEST(Arm64, WhatIsNotPredictedIsAllowedFor) {
    check(
        "udiv x0,x1,x2; clz w0,w1; rev x0,x1; umulh x0,x1,x2; adcs x0,x1,x2; ccmp x1,#3,#4,ne;"
        "adr x0,.; adrp x0,.; ldr x0,.; mrs x0,tpidr_el0; msr nzcv,x1; fmov x0,d0; fcvtzs w0,d1,#2;"
        "umov w0,v0.b[1]; smov x0,v0.h[1]; fcmp d0,d1; ldtr x0,[x4]; sttr x1,[x4]; stxr w0,x1,[x4];"
        "ldxp x0,x1,[x4]; stxp w0,x1,x2,[x4]; cas x0,x1,[x4]; casp x0,x1,x2,x3,[x4];"
        "ldadd x1,x0,[x4]; swpb w1,w0,[x4]; stset w1,[x4]; ldapr x0,[x4]; str q0,[x4,#16];"
        "stp q0,q1,[x4,#-32]!; st1 {v0.16b},[x4],#16; ld1 {v0.8b},[x4],x3",
        false);
}

TEST(Arm64, BranchConditionsAgreeWithTheProcessor) {
    // A branch that is taken skips the instruction that would save the flags in x9.
    const std::string_view branches = "cbz w1,.+8; cbnz x1,.+8; tbz x1,#63,.+8; tbnz w1,#7,.+8;"
                                      "b.hi .+8; b.le .+8";
    const std::vector<u32> words = words_of(branches);
    std::vector<State> states = some_states();
    for (State& state : states)
        state.flags |= 1; // which the processor ignores
    const std::vector<State> after = run_on_arm64(words, states);
    ASSERT_EQ(after.size(), words.size() * states.size());
    for (size_t i = 0; i < after.size(); i++)
        EXPECT_EQ(evaluate(arm64().code.branch_condition(code_of(words[i / states.size()])),
                           states[i % states.size()].world()),
                  after[i].flags & 1)
            << split(branches, ';').at(i / states.size());
}

std::string steppable(const std::string& source, bool confuses_ordered_loads = false) {
    const std::string code = assemble(source);
    std::string verdicts;
    for (size_t end = 4; end <= code.size(); end += 4)
        verdicts +=
            arm64().code.can_step(bytes_of(code).first(end), confuses_ordered_loads) ? 'y' : 'n';
    return verdicts;
}

TEST(Arm64, ExclusiveSequencesAndSystemInstructionsCannotBeStepped) {
    const std::string verdicts = steppable(
        "paciasp; ldxr w0,[x1]; add w0,w0,#1; stlxr w2,w0,[x1]; cbnz w2,.-12; ldar w0,[x1];"
        "msr daifset,#3; mrs x0,daif; mrs x0,sp_el0; brk #0x800; wfe; retaa; ret");
    EXPECT_EQ(verdicts, "ynnnyynnynnny");
}

TEST(Arm64, OlderKernelsRefuseWhatFollowsAnOrderedLoad) {
    const std::string source =
        "ldar w0,[x1]; nop; stlr w0,[x1]; nop; ldar w0,[x1]; .fill 33,4,0xd503201f";
    EXPECT_EQ(steppable(source), std::string(38, 'y'));
    EXPECT_EQ(steppable(source, true), "ynnyy" + std::string(32, 'n') + "y");
}

} // namespace
} // namespace probec::testing
