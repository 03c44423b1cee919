#include "commands/snoop/noise.h"

#include "common/base/text.h"

#include <algorithm>

namespace probec {
namespace {

// Sleeping locks are among them, since time asleep is shown apart.
constexpr std::string_view noise =
    "*spin_lock* *spin_unlock* *spin_trylock* *read_lock* *read_unlock* *write_lock* "
    "*write_unlock* "
    "*mutex_lock* *mutex_unlock* *mutex_trylock* down_read* down_write* up_read up_write "
    "*seqcount* "
    "read_seq* write_seq* percpu_down_* percpu_up_* *lockdep* lock_acquire lock_release rcu_* "
    "__rcu_* srcu_* "
    "*preempt_* migrate_disable migrate_enable *local_irq_* *local_bh_* *irq_save *irq_restore "
    "*cond_resched* *might_* *atomic_* *atomic64_* *refcount_* *test_bit *set_bit *clear_bit "
    "*test_and_* "
    "*static_branch* *static_key_* *static_cpu_has trace_* __traceiter_* instrument_* *kasan_* "
    "kcsan_* kmsan_* "
    "__sanitizer_* __asan_* __ubsan_* __stack_chk_fail __fentry__ IS_ERR* PTR_ERR* ERR_PTR "
    "ERR_CAST get_current "
    "current_thread_info check_copy_size check_object_size __check_object_size __access_ok "
    "__list_*_valid* "
    "list_empty* INIT_LIST_HEAD";

} // namespace

std::function<bool(std::string_view)> excluded_by(const SnoopOptions& options) {
    std::vector<std::string> globs = options.excluded;
    for (const std::string_view glob : words(options.shows_noise ? "" : noise))
        globs.emplace_back(glob);
    return [globs](std::string_view name) {
        return std::ranges::any_of(globs, [own = std::string(name)](const std::string& glob) {
            return glob_matches(glob, own.c_str());
        });
    };
}

} // namespace probec
