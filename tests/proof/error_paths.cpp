// Generates a library in a kernel's style: checks that jump out, switches, and inline functions so
// small that their calls leave no code. Real libraries seldom take such paths under test.
#include "proof/proof.h"

#include <fmt/core.h>

#include <random>

namespace probec::proof {
namespace {

constexpr int functions = 12;

constexpr const char* helpers = R"(#include "arena.h"
#define unlikely(x) __builtin_expect(!!(x), 0)
struct link { long weight; };
struct object { int state; unsigned flags; long size; struct link link; struct object* peer; };
enum { IDLE, BUSY, GONE = 5 };
int limit = 3;
long total;
__attribute__((noipa)) static int fails(long number) { total += number; return next_random() % 3 ? 0 : -5; }
__attribute__((noipa, cold)) static void complain(long number) { total ^= number; }
static inline long as_error(int code)
{
	return code;
}
static inline int is_error(long value)
{
	return unlikely((unsigned long)value >= (unsigned long)-4095);
}
static inline struct link* link_of(struct object* object)
{
	return &object->link;
}
static inline long weight_of(struct object* object)
{
	return link_of(object)->weight;
}
static inline int has_flag(const struct object* object, unsigned char bit)
{
	return object->flags >> bit & 1;
}
static inline long refusal(int kind)
{
	const int code = -kind - 1;
	if (kind > 2)
		return as_error(code * 2);
	return as_error(code);
}
static inline int take(struct object* object, int amount)
{
	if (object->size < amount)
		return -28;
	object->size -= amount;
	return 0;
}
#define PEER_WEIGHT(object) weight_of((object)->peer)
)";

constexpr const char* driver = R"(static void run_round(int round)
{
	struct object* all = arena_allocate(3 * sizeof *all);
	for (int turn = 0; turn < 40; turn++)
		for (size_t called = 0; called < sizeof calls / sizeof *calls; called++) {
			for (int i = 0; i < 3; i++)
				all[i] = (struct object){next_random() % 6, next_random(), next_random() % 9,
							 {next_random() % 5}, &all[next_random() % 3]};
			const int kind = next_random() % 7;
			const long result = calls[called](all, kind, (long)(next_random() % 12) - 3);
			total = total * 3 + result;
		}
	print_digest(&total, sizeof total);
}
)";

class LibraryWriter {
public:
    explicit LibraryWriter(u64 seed) : random_(seed) {}

    std::string write() {
        std::string table;
        for (int number = 0; number < functions; number++) {
            const bool is_inline = number % 3 == 0;
            function(number, is_inline);
            if (is_inline)
                inlined_.push_back(number);
            else
                table += fmt::format("work{}, ", number);
        }
        return fmt::format(
            "{}static long (*volatile calls[])(struct object*, int, long) = {{{}}};\n{}", text_,
            table, driver);
    }

private:
    u64 below(u64 limit) { return random_() % limit; }
    std::string any(std::initializer_list<std::string> choices) {
        return choices.begin()[below(choices.size())];
    }
    void line(const std::string& text, size_t deeper = 0) {
        text_ += std::string(depth_ + deeper, '\t') + text + '\n';
    }

    std::string object() { return any({"own", "own", "other", "own->peer"}); }
    std::string code() { return fmt::format("-{}", 1 + below(4)); }
    std::string number() {
        return any({"kind", "amount", "count", "limit", object() + "->size", object() + "->state",
                    "weight_of(" + object() + ")", "link_of(" + object() + ")->weight",
                    "PEER_WEIGHT(own)"});
    }

    std::string test() {
        std::string plain =
            any({fmt::format("{} {} {}", number(), any({"<", ">", "==", "=="}), below(5)), "err",
                 "!count", "is_error(amount)", fmt::format("has_flag({}, {})", object(), below(8)),
                 object() + " == other", "fails(" + number() + ")", "take(other, kind)",
                 "(err = fails(kind))"});
        switch (below(8)) {
        case 0: return plain + " && " + test();
        case 1: return plain + " || " + test();
        case 2: return "unlikely(" + plain + ")";
        default: return plain;
        }
    }

    std::string action() {
        if (!inlined_.empty() && below(8) == 0)
            return fmt::format("err = work{}({}, kind, {});", inlined_[below(inlined_.size())],
                               object(), number());
        return any({"err = " + code() + ";", "err = fails(" + number() + ");",
                    "count = " + number() + ";", "count += " + number() + ";",
                    "complain(" + number() + ");", "other = " + object() + "->peer;",
                    object() + "->state = " + any({"IDLE", "BUSY", "kind"}) + ";",
                    "link_of(" + object() + ")->weight++;", "limit = kind;",
                    "err = take(" + object() + ", 2);", "total += " + number() + ";"});
    }

    std::string jump() {
        return in_loop_ && below(2) == 0
                   ? any({"break;", "continue;"})
                   : any({"return " + code() + ";", "return as_error(" + code() + ");",
                          "return as_error(err);", "return err;", "return 0;", "goto out;",
                          "goto undo;", fmt::format("return refusal({});", below(5))});
    }

    void check() {
        const u64 actions = below(4) / 2 + below(8) / 7;
        line("if (" + test() + (actions != 0 ? ") {" : ")"));
        for (u64 i = 0; i < actions; i++)
            line(below(2) == 0 ? "err = " + code() + ";" : action(), 1);
        line(jump(), 1);
        if (actions != 0)
            line("}");
    }

    void choice() {
        line("switch (" + any({"kind", "own->state"}) + ") {");
        for (const char* label : {"case IDLE:", "case 2:", "case GONE:", "default:"}) {
            line(label);
            if (below(2) == 0)
                line(action(), 1);
            if (below(5) != 0 || label[0] == 'd')
                line(below(2) == 0 ? "break;" : jump(), 1);
        }
        line("}");
    }

    void block(const std::string& head, u64 length) {
        line(head + " {");
        depth_++;
        while (length-- != 0)
            statement();
        depth_--;
        line("}");
    }

    void statement() {
        const u64 kind = below(depth_ < 3 ? 12 : 8);
        if (kind < 4) {
            check();
        } else if (kind < 8) {
            line(action());
        } else if (kind == 8) {
            choice();
        } else if (kind == 9 && !in_loop_) {
            in_loop_ = true;
            block("for (int i = 0; i < kind; i++)", 2 + below(2));
            in_loop_ = false;
        } else {
            block("if (" + test() + ")", 1 + below(2));
            if (below(2) == 0)
                block("else", 1 + below(2));
        }
    }

    void function(int number, bool is_inline) {
        text_ +=
            fmt::format("static {} long work{}(struct object* own, int kind, long amount)\n{{\n",
                        is_inline ? "inline" : "OPAQUE", number);
        line("struct object* other = own->peer;");
        line("long count = amount;");
        line("int err = 0;");
        for (u64 left = (is_inline ? 2 : 4) + below(4); left != 0; left--)
            statement();
        line(any({"return count;", "return 0;", "goto out;"}));
        text_ += "undo:\n";
        line("complain(err);");
        text_ += "out:\n";
        line("return err;");
        text_ += "}\n";
    }

    std::mt19937_64 random_;
    std::string text_ = helpers;
    std::vector<int> inlined_;
    size_t depth_ = 1;
    bool in_loop_ = false;
};

} // namespace

std::string error_path_library(u64 seed) {
    return LibraryWriter(seed).write();
}

} // namespace probec::proof
