#include "common/elf/decompress.h"
#include "common/elf/symbols.h"
#include "common/kernel/version.h"
#include "probes/code/control_dependence.h"
#include "probes/code/flow.h"
#include "probes/code/frequencies.h"
#include "probes/locations/abi.h"
#include "probes/sites/source_regions.h"
#include "support/property.h"
#include "support/shell.h"

#include "support/evaluate.h"
#include <fmt/core.h>
#include <sys/mman.h>

namespace probec::testing {
namespace {

// Assembles one function for a target, and reads its flow.
struct Assembled {
    Assembled(const std::string& target, const std::string& code)
        : object(shell(fmt::format("echo '{}' | " PROBEC_TEST_CLANG
                                   " --target={} -c -x assembler - -o -",
                                   code, target))),
          file("test.o", {object.begin(), object.end()}),
          flow(file, *find_arch(file.machine()), file.section(".text")->address,
               {file.section(".text")->range()}, {}) {}
    std::string object;
    ElfFile file;
    Flow flow;
};

TEST(Flow, SeesJoinsDominanceAndChangedRegisters) {
    const Assembled x86("x86_64", "test %edi,%edi; je 1f; mov $1,%esi; 1: add %esi,%eax; ret");
    EXPECT_TRUE(x86.flow.is_join(3));
    EXPECT_FALSE(x86.flow.is_join(2));
    EXPECT_TRUE(x86.flow.dominates(1, 4));
    EXPECT_FALSE(x86.flow.dominates(2, 4));
    EXPECT_TRUE(x86.flow.keeps_register(5, 4));
    EXPECT_FALSE(x86.flow.keeps_register(4, 4));
    EXPECT_FALSE(x86.flow.may_tail_call());
}

TEST(Flow, TakesAStoreThroughAFramePointerForOneToTheStack) {
    const Assembled framed(
        "x86_64",
        "push %rbp; mov %rsp,%rbp; mov %rdi,-8(%rbp); je 1f; pop %rbp; ret; 1: leave; ret");
    EXPECT_TRUE(framed.flow.effects(2).uses_stack);
    const Assembled plain("x86_64", "push %rbp; mov %rdi,%rbp; mov %rsi,8(%rbp); pop %rbp; ret");
    EXPECT_FALSE(plain.flow.effects(2).uses_stack);
    const Assembled reused("x86_64", "mov %rsp,%rbp; mov %rdi,%rbp; mov %rsi,8(%rbp); ret");
    EXPECT_FALSE(reused.flow.effects(2).uses_stack);
    const Assembled arm(
        "aarch64",
        "stp x29,x30,[sp,#-32]!; mov x29,sp; str x0,[x29,#16]; ldp x29,x30,[sp],#32; ret");
    EXPECT_TRUE(arm.flow.effects(2).uses_stack);
}

TEST(Frequencies, AreEqualAroundABranchAndALoopButNotInsideOrAfterAReturn) {
    const Assembled x86("x86_64", "inc %eax; je 1f; inc %ebx; 1: inc %ecx; 2: inc %edx; jne 2b; "
                                  "js 4f; jc 3f; inc %esi; 3: jo 5f; inc %edi; 5: ret; 4: ud2");
    const Frequencies frequencies(x86.flow);
    std::string like_entry;
    for (Flow::Index at = 0; at < x86.flow.instructions().size(); at++)
        like_entry += frequencies.are_equal(0, at) ? 'y' : '.';
    EXPECT_EQ(like_entry, "yy.y..yy.y.y.");
    EXPECT_FALSE(frequencies.are_equal(2, 8));
    EXPECT_TRUE(frequencies.are_equal(4, 5));
    EXPECT_EQ(loop_depth(x86.flow, 4), 1);
    EXPECT_EQ(loop_depth(x86.flow, 6), 0);

    const Assembled early("x86_64", "je 1f; ret; 1: inc %eax; ret");
    EXPECT_FALSE(Frequencies(early.flow).are_equal(0, 2));
}

TEST(ControlDependence, HasTheBranchesThatDecideButNotThoseToATrap) {
    const Assembled x86("x86_64",
                        "js 4f; je 1f; jo 1f; inc %eax; 1: inc %ebx; 2: inc %ecx; jne 2b; "
                        "jc 3f; inc %edx; ret; 3: ret; 4: ud2");
    const ControlDependence dependence(x86.flow, 0);
    using Tests = std::set<size_t>;
    EXPECT_EQ(dependence.of(2).tests, Tests{1});
    EXPECT_EQ(dependence.of(3).tests, Tests{2});
    EXPECT_FALSE(dependence.of(3).has_start);
    EXPECT_EQ(dependence.of(4).tests, Tests{});
    EXPECT_TRUE(dependence.of(4).has_start);
    EXPECT_EQ(dependence.of(5).tests, Tests{6});
    EXPECT_EQ(dependence.of(6).tests, Tests{6});
    EXPECT_EQ(dependence.of(8).tests, Tests{7});
    EXPECT_EQ(dependence.of(11).tests, Tests{});
    EXPECT_FALSE(dependence.of(11).has_start);
    EXPECT_TRUE(dependence.always_follows(1, 7));
    EXPECT_FALSE(dependence.always_follows(1, 3));
}

TEST(Frequencies, OfTheEdgesIntoAJoinAddUp) {
    const Assembled x86("x86_64", "je 1f; inc %eax; jc 1f; inc %ebx; 1: ret");
    const Frequencies frequencies(x86.flow);
    EXPECT_EQ(frequencies.count(3, 4), frequencies.count(3));
    EXPECT_EQ(frequencies.count(2, 4) + frequencies.count(3), frequencies.count(1));
    EXPECT_EQ(frequencies.count(0, 4) + frequencies.count(1), frequencies.count(0));
    EXPECT_NE(frequencies.count(0, 4), frequencies.count(2, 4));
}

// The names that are called in the body, grouped by their regions.
std::string calls_by_region(std::string_view body) {
    const std::vector<Token> tokens = tokenise(body);
    const auto regions =
        shape_of(tokens, [](std::string_view word) { return word == "LEAVE"; }).regions;
    std::map<u32, std::string> groups;
    for (size_t at = 0; at < tokens.size(); at++)
        if (tokens[at].text.size() == 1 && tokens[at].text[0] >= 'a' && tokens[at].text[0] <= 'z')
            groups[regions[at].id] += tokens[at].text;
    std::set<std::string> sorted;
    for (const auto& [id, names] : groups)
        sorted.insert(names);
    std::string all;
    for (const std::string& names : sorted)
        all += names + ' ';
    return all;
}

TEST(SourceRegions, GroupWhatRunsEquallyOften) {
    EXPECT_EQ(calls_by_region("{ a(); if (b()) { c(); d(); } else e(); f(); }"), "abf cd e ");
    EXPECT_EQ(calls_by_region("{ a(); if (b()) return; c(); LEAVE; d(); out: e(); }"), "ab c d e ");
    EXPECT_EQ(calls_by_region("{ a(b() && c(), 1); d(e() ? f() : g()); h(); }"), "abdeh c f g ");
    EXPECT_EQ(
        calls_by_region("{ while (a()) { b(); if (c()) break; d(); } e(); do f(); while (0); }"),
        "a bc d ef ");
    EXPECT_EQ(calls_by_region("{ switch (a()) { case 1: b(); case 2: c(); break; } d(); }"),
              "ad b c ");
    EXPECT_EQ(calls_by_region("{ a(({ if (1) b(); c(); })); for_each(1) { d(); goto out; } e(); }"),
              "a b c d e ");
}

TEST(SourceRegions, EndAtAMacroThatIsGivenALabel) {
    EXPECT_EQ(calls_by_region("{ a(); GET(1, fault); b(); fault: c(); }"), "a b c ");
}

TEST(SourceStatements, AreDominatedByTheOneBeforeOrAroundThemButNotAfterALabel) {
    const std::vector<Token> tokens =
        tokenise("{ a; if (1) { b; c; } else d; e; switch (1) { case 1: f; case 2: g; } h; "
                 "while (1) { again: i; } j; k; }");
    const auto statements = shape_of(tokens, [](std::string_view) { return false; }).statements;
    std::string pairs;
    for (const SourceStatement& one : statements)
        pairs += fmt::format("{}<{} ", one.tokens[0].text,
                             one.dominator ? statements[*one.dominator].tokens[0].text : "");
    EXPECT_EQ(pairs,
              "a< if<a b<if c<b d<if e<if switch<e f<switch g<switch h<switch while<h i< j< k<j ");
}

// Each call of a function with a one-letter name, and those that can come next.
std::string successors_in(std::string_view body) {
    const std::vector<Token> tokens = tokenise(body);
    const SourceFlow flow =
        shape_of(tokens, [](std::string_view word) { return word == "LEAVE"; }).flow;
    const auto is_call = [&](size_t step) { return flow[step].text[0].text.size() == 1; };
    std::string text;
    for (size_t from = 1; from < flow.size(); from++) {
        std::set<size_t> seen;
        for (auto pending = flow[from].next; is_call(from) && !pending.empty();) {
            const size_t step = pending.back();
            pending.pop_back();
            if (seen.insert(step).second && !is_call(step))
                pending.insert(pending.end(), flow[step].next.begin(), flow[step].next.end());
        }
        text += is_call(from) ? fmt::format(" {}>", flow[from].text[0].text) : "";
        for (const size_t step : seen)
            text += is_call(step) ? flow[step].text[0].text : "";
    }
    return text;
}

TEST(SourceFlow, FollowsBranchesLoopsAndJumps) {
    EXPECT_EQ(successors_in("{ a(); if (x) b(); else { c(); return; } d(); }"), " a>bc b>d c> d>");
    EXPECT_EQ(successors_in("{ a(); while (x) { b(); if (y) continue; c(); break; } d(); }"),
              " a>bd b>bcd c>d d>");
    EXPECT_EQ(successors_in("{ for (;;) { a(); if (x) goto out; b(); } c(); out: d(); }"),
              " a>bd b>a c>d d>");
    EXPECT_EQ(successors_in("{ do { a(); } while (0); do b(); while (x); c(); }"), " a>b b>bc c>");
    EXPECT_EQ(successors_in("{ a(); switch (x) { case 1: b(); case 2: c(); break; default: d(); } "
                            "switch (y) { case 1: e(); } f(); }"),
              " a>bcd b>c c>ef d>ef e>f f>");
}

TEST(SourceFlow, HasTheEdgesThatMacrosAndDirectivesMayMake) {
    EXPECT_EQ(successors_in("{ a(); GET(1, fault); b(); return; fault: c(); }"), " a>bc b> c>");
    EXPECT_EQ(successors_in("{ a(); LEAVE(); b(); return; out: c(); }"), " a>bc b> c>");
    EXPECT_EQ(successors_in("{ a(); for_each_cpu(x, y) b(); c(); }"), " a>bc b>bc c>");
    EXPECT_EQ(successors_in("{ a();\n#if X\nb(); return;\n#endif\nc(); }"), " a>bc b> c>");
}

TEST(Flow, EndsAtABugAndAtACallThatNeverReturnsButNotAtAWarning) {
    Assembled x86("x86_64", "je 1f; ud2; 1: jc 2f; ud2; 2: js 3f; call 4f; 3: ret; 4: ret");
    const std::vector<Instruction>& all = x86.flow.instructions();
    const Flow flow(x86.file, *find_arch(x86.file.machine()), all[0].address,
                    {{all[0].address, all[7].address}},
                    {.bugs = {all[1].address}, .noreturn_functions = {all[7].address}});
    EXPECT_FALSE(flow.is_join(2));
    EXPECT_TRUE(flow.is_join(4));
    EXPECT_FALSE(flow.is_join(6));
    EXPECT_TRUE(x86.flow.is_join(6));
}

TEST(Flow, PaddingIsNoWayInAndAJumpOutIsATailCall) {
    const Assembled x86("x86_64", "jmp 1f; nop; 1: jmp elsewhere");
    EXPECT_FALSE(x86.flow.is_join(2));
    EXPECT_TRUE(x86.flow.may_tail_call());
}

TEST(Flow, EachSwitchHasItsOwnTable) {
    const Assembled x86("x86_64", "lea 5f(%rip),%rbx; lea 6f(%rip),%rcx; add %rbx,%rax; jmp *%rax; "
                                  "1: add %rcx,%rax; jmp *%rax; 2: ret; 3: ret;"
                                  ".section .rodata; 5: .long 1b-5b, 2b-5b; 6: .long 3b-6b");
    EXPECT_EQ(x86.flow.successors(3), (std::vector<Flow::Index>{4, 6}));
    EXPECT_EQ(x86.flow.successors(5), std::vector<Flow::Index>{7});
}

TEST(Flow, ReadsArm64JumpTables) {
    const std::string jump =
        "adrp x1,5f; add x1,x1,:lo12:5f; ldrb w1,[x1,w0,uxtw]; adr x0,1f;"
        "add x1,x0,w1,sxtb #2; br x1; 1: mov w0,1; 2: mov w0,2; 3: ret; 4: ret;"
        ".section .rodata; 5: .byte (2b-1b)/4, 0, (2b-1b)/4, (3b-1b)/4";
    const Assembled bounded("aarch64", "cmp w0,2; b.hi 4f;" + jump);
    EXPECT_EQ(bounded.flow.successors(7), (std::vector<Flow::Index>{9, 8}));
    EXPECT_TRUE(bounded.flow.is_switch(7));
    EXPECT_TRUE(bounded.flow.is_join(9));
    EXPECT_TRUE(bounded.flow.is_shared_case(9));
    EXPECT_FALSE(bounded.flow.may_tail_call());
    EXPECT_EQ(Assembled("aarch64", jump).flow.successors(5), (std::vector<Flow::Index>{7, 6, 8}));
    EXPECT_FALSE(Assembled("aarch64", "adr x0,1f; add x1,x0,x2; br x1; 1: ret").flow.complete());
}

TEST(Flow, DecodesArm64Branches) {
    const Assembled arm("aarch64",
                        "1: cbz x0,2f; bl other; tbnz x1,3,1b; 2: b.ne 3f; add x0,x0,1; 3: ret");
    for (const Flow::Index at : {0U, 3U, 5U})
        EXPECT_TRUE(arm.flow.is_join(at)) << at;
    EXPECT_FALSE(arm.flow.is_join(2));
    EXPECT_EQ(arm.flow.instructions()[5].kind, Instruction::Kind::Return);
}

TEST(Symbols, SuffixesTellPiecesFromClones) {
    EXPECT_TRUE(parse_symbol_name("f.part.0.cold").is_piece);
    EXPECT_TRUE(parse_symbol_name("f.constprop.0.isra.0").is_clone);
    EXPECT_FALSE(parse_symbol_name("f.llvm.123").is_clone);
    EXPECT_EQ(parse_symbol_name("f.isra.0").function, "f");
}

TEST(Decompress, ReadsWholeFilesAndRefusesCutOnes) {
    for (const char* tool : {"xz", "zstd", "gzip"}) {
        const std::string packed = shell(fmt::format("seq 100000 | {}", tool));
        const Compression kind = compression_of(bytes_of(packed)).value_or(Compression::Zlib);
        EXPECT_EQ(text_of(decompress(bytes_of(packed), kind, 0, "it")), shell("seq 100000"));
        EXPECT_THROW(decompress(bytes_of(packed).first(packed.size() / 2), kind, 0, "it"), Error);
    }
}

TEST(KernelVersion, ComesFromDebiansOwnNumber) {
    EXPECT_EQ(version_code_of(
                  "Linux version 6.1.0-9-amd64 (gcc (Debian 12.2.0-14)) #1 SMP Debian 6.1.27-1"),
              0x06011bU);
    EXPECT_EQ(version_code_of("Linux version 5.15.300-rc1 (ld (GNU Binutils for Debian) 2.40) #1"),
              0x050fffU);
}

// For f(int, struct {long a, b, c;}, struct {long a, b;}, long), by the two ABI documents.
TEST(CallingConvention, PassesLargeStructsOnTheStackOrByReference) {
    TypeStore types;
    const auto words = [&](u64 count) {
        const Type* array = types.array_of(types.integer(8, true), count);
        return types.add({.kind = Type::Kind::Struct,
                          .size = count * 8,
                          .members = Lazy<std::vector<Member>>(
                              [array] { return std::vector<Member>{{"m", 0, 0, array}}; })});
    };
    const Prototype prototype{types.add({}),
                              {{"", types.integer(4, true)},
                               {"", words(3)},
                               {"", words(2)},
                               {"", types.integer(8, true)}}};
    const auto second_words = [&](const Arch& arch) {
        const auto places = parameter_storages(prototype, arch, Space::Kernel);
        return fmt::format("{} {} {}", to_text(read_bits(slice(places[1], 64), 64).value, arch),
                           to_text(read_bits(slice(places[2], 64), 64).value, arch),
                           to_text(read_bits(places[3], 64).value, arch));
    };
    EXPECT_EQ(second_words(x86_64()), "kernel64[%sp+16] %dx %cx");
    EXPECT_EQ(second_words(arm64()), "kernel64[%x1+8] %x3 %x4");
}

// AAPCS64 counts a homogeneous aggregate's members by their addresses.
TEST(CallingConvention, UnionOfManyFloatsTakesNoIntegerRegisterOnArm64) {
    TypeStore types;
    const Member number{"m", 0, 0, types.add({.kind = Type::Kind::Float, .size = 4})};
    const Type* floats =
        types.add({.kind = Type::Kind::Union, .size = 4, .members = Lazy<std::vector<Member>>([=] {
                                                             return std::vector(5, number);
                                                         })});
    const auto places = parameter_storages(
        {types.add({}), {{"", floats}, {"", types.integer(8, true)}}}, arm64(), Space::Kernel);
    EXPECT_EQ(to_text(read_bits(places[1], 64).value, arm64()), "%x0");
}

TEST(Instruction, AMoveGivesItsValueFromTheStateBefore) {
    const auto moved = [](std::initializer_list<u8> code) -> std::string {
        const auto all = x86_64().code.assignments({code.begin(), code.size()}, Space::Kernel);
        return all.empty() ? "none" : to_text(all[0].value, x86_64());
    };
    EXPECT_EQ(moved({0x48, 0x63, 0xdb}), "(s32)%bx");               // movslq %ebx,%rbx
    EXPECT_EQ(moved({0x89, 0xfb}), "(u32)%di");                     // mov %edi,%ebx
    EXPECT_EQ(moved({0x48, 0x8b, 0x47, 0x10}), "kernel64[%di+16]"); // mov 16(%rdi),%rax
    EXPECT_EQ(moved({0x48, 0x8d, 0x47, 0x10}), "%di+16");           // lea 16(%rdi),%rax
    EXPECT_EQ(moved({0x88, 0xc3}), "none");                         // mov %al,%bl
    EXPECT_EQ(moved({0x65, 0x48, 0x8b, 0x07}), "none");             // mov %gs:(%rdi),%rax
    EXPECT_EQ(moved({0x48, 0x11, 0xd8}), "none");                   // adc %rbx,%rax
}

// Runs machine code on this processor, as a function of %rdi and %rsi that returns %rdi.
u64 run_natively(std::vector<u8> code, u64 first, u64 second) {
    static auto* page = static_cast<u8*>(mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    code.insert(code.end(), {0x48, 0x89, 0xf8, 0xc3});
    u8* function = page + 16; // the sanitiser looks for a signature just before it
    std::ranges::copy(code, function);
    return reinterpret_cast<u64 (*)(u64, u64)>(function)(first, second);
}

constexpr u64 operands[] = {
    0, 1, 31, 0x80, 0x7fffffff, 0x80000000, 0xfedcba9876543210, u64{1} << 63, ~u64{0}};

TEST(Instruction, AssignmentsAgreeWithTheProcessor) {
    for (const char* text : {"add %rsi,%rdi", "sub %esi,%edi", "and $-16,%edi", "or $-2,%rdi",
                             "xor %edi,%edi", "xor %rsi,%rdi", "shl $5,%edi", "shr %edi",
                             "shr $33,%rdi", "sar $3,%edi", "movzbl %sil,%edi", "movswq %si,%rdi",
                             "movsbl %sil,%edi", "mov $-1,%edi", "lea -3(%rdi,%rsi,4),%edi"}) {
        Assembled x86("x86_64", text);
        const Bytes code = x86.file.contents(".text");
        const auto assigned = x86_64().code.assignments(code, Space::User);
        ASSERT_EQ(assigned.size(), 1U) << text;
        for (const u64 a : operands)
            for (const u64 b : operands)
                EXPECT_EQ(
                    evaluate(assigned[0].value, {[&](u32 number) { return number == 5 ? a : b; }}),
                    run_natively({code.begin(), code.end()}, a, b))
                    << text;
    }
}

TEST(Instruction, BranchConditionsAgreeWithTheProcessor) {
    for (u8 condition = 0; condition < 16; condition++)
        for (const u64 a : operands)
            for (const u64 b : operands) {
                const u8 jump[] = {static_cast<u8>(0x70 + condition), 0};
                const u8 far_jump[] = {0x0f, static_cast<u8>(0x80 + condition), 0, 0, 0, 0};
                // cmp %rsi,%rdi; then pushf and pop %rdi, or setCC %dil.
                const u64 flags = run_natively({0x48, 0x39, 0xf7, 0x9c, 0x5f}, a, b);
                const u64 holds = run_natively({0x48, 0x39, 0xf7, 0x40, 0x0f,
                                                static_cast<u8>(0x90 + condition), 0xc7},
                                               a, b) &
                                  1;
                for (const Bytes code : {Bytes(jump), Bytes(far_jump)})
                    EXPECT_EQ(evaluate(x86_64().code.branch_condition(code),
                                       {[&](u32) { return flags; }}),
                              holds);
            }
}

} // namespace
} // namespace probec::testing
