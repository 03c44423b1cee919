#include "probes/dwarf/byte_scan.h"

#include "common/base/parallel.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace probec {
namespace {

constexpr u64 bytes_per_turn = 2 << 20;

// Drops the pages wholly within `bytes`. They fault back in from the file if they are touched.
void unmap(Bytes bytes) {
    const auto page = static_cast<u64>(getpagesize());
    const auto start = reinterpret_cast<u64>(bytes.data());
    const Range pages{round_up(start, page), (start + bytes.size()) / page * page};
    if (pages.begin < pages.end)
        madvise(reinterpret_cast<void*>(pages.begin), pages.end - pages.begin, MADV_DONTNEED);
}

class Scanner {
public:
    Scanner(Bytes bytes, std::vector<u32> keys) : bytes_(bytes), keys_(std::move(keys)) {
        std::ranges::sort(keys_);
        for (size_t i = 0; i < keys_.size(); i++) {
            sieve_[hash(keys_[i])] = true;
            for (size_t nibble = 0; nibble < groups_.size(); nibble++)
                groups_[nibble][keys_[i] >> (4 * nibble) & 15] |=
                    static_cast<u8>(1U << (i * 8 / keys_.size()));
        }
        constexpr size_t most_for_groups = 32;
        if (keys_.size() <= most_for_groups)
            return;
        pairs_.resize(size_t{1} << 16);
        for (const u32 key : keys_)
            pairs_[key & 0xffff] = pairs_[key >> 8 & 0xffff] = 1;
    }

    // The offsets of the keys that begin in `part`.
    [[nodiscard]] std::vector<u64> scan(Range part) const {
        std::vector<u64> hits;
        if (!pairs_.empty())
            part.begin = scan_for_many(part, hits);
#if defined(__x86_64__)
        if (__builtin_cpu_supports("avx2"))
            part.begin = keys_.size() == 1   ? scan_for_few<1>(part, hits)
                         : keys_.size() == 2 ? scan_for_few<2>(part, hits)
                         : keys_.size() <= 4 ? scan_for_few<4>(part, hits)
                                             : scan_wide(part, hits);
#endif
        for (u64 at = part.begin; at < part.end; at++)
            check(at, hits);
        return hits;
    }

private:
    static size_t hash(u32 word) { return word * 0x9e3779b1U >> 17; }

    void check(u64 at, std::vector<u64>& hits) const {
        u32 word = 0;
        std::memcpy(&word, &bytes_[at], sizeof word);
        if (sieve_[hash(word)] && std::ranges::binary_search(keys_, word))
            hits.push_back(at);
    }

    // Wherever a key begins, its first or its middle two bytes are at an odd offset. So only those
    // 16-bit pairs are looked up, and a block with a known one is checked in full.
    u64 scan_for_many(Range part, std::vector<u64>& hits) const {
        u64 at = part.begin;
        for (u64 word = 0; at + sizeof word <= part.end; at += sizeof word) {
            std::memcpy(&word, &bytes_[at + 1], sizeof word);
            if ((pairs_[word & 0xffff] | pairs_[word >> 16 & 0xffff] | pairs_[word >> 32 & 0xffff] |
                 pairs_[word >> 48]) != 0)
                for (u64 step = 0; step < sizeof word; step++)
                    check(at + step, hits);
        }
        return at;
    }

#if defined(__x86_64__)
    // As in scan_for_many, pairs are compared at one alignment only. A block with a match goes to
    // scan_wide.
    template <size_t Keys>
    __attribute__((target("avx2"))) u64 scan_for_few(Range part, std::vector<u64>& hits) const {
        constexpr u64 block = 256;
        __m256i pairs[2 * Keys];
        for (size_t i = 0; i < 2 * Keys; i++)
            pairs[i] = _mm256_set1_epi16(static_cast<short>(key(i / 2) >> (i % 2 * 8)));
        u64 at = part.begin;
        for (; at + block < part.end; at += block) {
            __m256i any = _mm256_setzero_si256();
#pragma GCC unroll 8
            for (u64 step = 0; step < block; step += 32) {
                const __m256i text = load(at + 1 + step);
#pragma GCC unroll 8
                for (const __m256i& pair : pairs)
                    any |= _mm256_cmpeq_epi16(text, pair);
            }
            if (_mm256_testz_si256(any, any) == 0)
                scan_wide({at, at + block}, hits);
        }
        return at;
    }

    [[nodiscard]] u32 key(size_t index) const { return keys_[index % keys_.size()]; }

    [[nodiscard]] __attribute__((target("avx2"))) __m256i load(u64 at) const {
        return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes_.data() + at));
    }

    // The keys are split into eight groups, one bit each. A table per nibble of a word says which
    // groups allow that nibble, and a byte shuffle (vpshufb) looks up 32 positions at once. A
    // position where some group passes all eight tables is checked in full.
    __attribute__((target("avx2"))) u64 scan_wide(Range part, std::vector<u64>& hits) const {
        __m256i tables[8];
        for (size_t nibble = 0; nibble < 8; nibble++)
            tables[nibble] = _mm256_broadcastsi128_si256(
                _mm_loadu_si128(reinterpret_cast<const __m128i*>(groups_[nibble].data())));
        const __m256i low = _mm256_set1_epi8(15);
        u64 at = part.begin;
        for (; at + 32 <= part.end; at += 32) {
            __m256i alive = _mm256_set1_epi8(-1);
#pragma GCC unroll 4
            for (size_t byte = 0; byte < 4; byte++) {
                const __m256i text = load(at + byte);
                alive &=
                    _mm256_shuffle_epi8(tables[2 * byte], text & low) &
                    _mm256_shuffle_epi8(tables[(2 * byte) + 1], _mm256_srli_epi16(text, 4) & low);
            }
            auto standing = ~static_cast<u32>(
                _mm256_movemask_epi8(_mm256_cmpeq_epi8(alive, _mm256_setzero_si256())));
            for (; standing != 0; standing &= standing - 1)
                check(at + static_cast<u64>(std::countr_zero(standing)), hits);
        }
        return at;
    }
#endif

    Bytes bytes_;
    std::vector<u32> keys_;
    std::vector<u8> pairs_; // empty unless there are many keys
    std::array<bool, size_t{1} << 15> sieve_{};
    std::array<std::array<u8, 16>, 8> groups_{};
};

} // namespace

std::vector<u64> find_words(Bytes bytes, std::vector<u32> keys, bool in_a_file) {
    if (bytes.size() < sizeof(u32) || keys.empty())
        return {};
    const Scanner scanner(bytes, std::move(keys));
    const u64 starts = bytes.size() - sizeof(u32) + 1;
    std::vector<std::vector<u64>> parts((starts / bytes_per_turn) + 1);
    in_parallel(parts.size(), [&](size_t i) {
        const Range part{i * bytes_per_turn, std::min((i + 1) * bytes_per_turn, starts)};
        parts[i] = scanner.scan(part);
        if (in_a_file && parts[i].empty())
            unmap(bytes.subspan(part.begin, part.end - part.begin));
    });
    std::vector<u64> hits;
    for (const std::vector<u64>& part : parts)
        hits.insert(hits.end(), part.begin(), part.end());
    return hits;
}

} // namespace probec
