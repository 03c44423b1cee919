// The resolver on Debian's kernels, against other tools and against its own slow path.

#include "common/base/text.h"
#include "probes/sites/catalog.h"
#include "support/property.h"
#include "support/shell.h"

#include <fmt/core.h>

#include <set>

namespace probec::testing {
namespace {

class KernelImage : public ::testing::TestWithParam<const char*> {
protected:
    static std::string path() {
        return std::string(trim(
            shell(fmt::format("echo \"$('{}/scripts/kernel' {})\"/usr/lib/debug/boot/vmlinux-*",
                              PROBEC_SOURCE_DIR, GetParam()))));
    }
};

TEST_P(KernelImage, SearchByNameFindsWhatAFullWalkFinds) {
    Catalog catalog({.kernel = path()});
    // A name that is the tail of others, one that is stored in place, a static one and a glob.
    for (const char* name : {"list_add", "fls", "type_show", "vfs_re*"}) {
        const Spec spec = parse_spec(name, SpecSource::CommandLine);
        std::multiset<Position> found[2];
        for (const bool every_unit : {false, true})
            find_candidates(
                catalog.kernel(), {spec.point, catalog.sources(), true, every_unit},
                [&](const Candidate& candidate) { found[every_unit].insert(candidate.position); });
        EXPECT_FALSE(found[0].empty()) << name;
        EXPECT_TRUE(found[0] == found[1]) << name;
    }
}

// gdb says "Symbol "file" is multi-location: ... Range 0x10-0x20: a variable in $x0".
TEST_P(KernelImage, RegistersAndOffsetsAreTheOnesThatGdbGives) {
    const std::string image = path();
    const Probe probe =
        Resolver({.kernel = image})
            .resolve(parse_spec("vfs_read $params inode=&file->f_inode", SpecSource::CommandLine));
    ASSERT_EQ(probe.sites.size(), 1U);
    const Site& site = probe.sites[0];
    const std::string answer =
        shell(fmt::format("gdb-multiarch -nx -batch -ex 'info scope vfs_read' -ex 'p/x &vfs_read' "
                          "-ex 'p/d (long)&((struct file *)0)->f_inode' '{}'",
                          image));
    EXPECT_NE(answer.find(fmt::format("$1 = {:#x}\n", site.address)), std::string::npos) << answer;
    EXPECT_EQ(site.file, "fs/read_write.c");
    ASSERT_EQ(site.arguments.size(), 5U);
    for (const Argument& argument : std::span(site.arguments).first(4)) {
        const size_t at =
            answer.find("a variable in $", answer.find("Symbol " + argument.name + " is"));
        ASSERT_NE(at, std::string::npos) << answer;
        const Register* named =
            site.target->arch->find_register(words(std::string_view(answer).substr(at + 15))[0]);
        ASSERT_NE(named, nullptr) << answer;
        EXPECT_EQ(to_text(argument.location.value_or(TaskName{}), *site.target->arch),
                  '%' + named->name);
    }
    const std::string inode =
        to_text(site.arguments[4].location.value_or(TaskName{}), *site.target->arch);
    EXPECT_NE(answer.find("$2 = " + inode.substr(inode.find('+') + 1) + '\n'), std::string::npos)
        << inode;
}

INSTANTIATE_TEST_SUITE_P(Debian, KernelImage, ::testing::Values("6.1", "newest", "arm64"));

} // namespace
} // namespace probec::testing
