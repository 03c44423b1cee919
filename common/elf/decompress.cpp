#include "common/elf/decompress.h"

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/base/report.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>

namespace probec {
namespace {

constexpr u64 largest_result = u64{8} << 30;
constexpr size_t largest_step = size_t{1} << 30;

struct Step {
    size_t read = 0;
    size_t written = 0;
    bool finished = false;
    bool failed = false;
};

template <typename Decoder>
std::vector<u8> drain(Bytes packed, u64 size_hint, const std::string& what, Decoder decode) {
    std::vector<u8> out(std::clamp<u64>(size_hint, packed.size() + 64, (packed.size() * 64) + 64));
    for (size_t filled = 0;;) {
        if (filled == out.size())
            out.resize(std::min(out.size() * 2, largest_result));
        const Step step =
            decode(packed.first(std::min(packed.size(), largest_step)),
                   std::span(out).subspan(filled, std::min(out.size() - filled, largest_step)));
        packed = packed.subspan(step.read);
        filled += step.written;
        if (step.failed || (!step.finished && step.read == 0 && step.written == 0))
            fail(fmt::format("cannot decompress {}: it is damaged, cut short or over 8 GiB", what),
                 "rebuild or reinstall it");
        if (step.finished) {
            out.resize(filled);
            return out;
        }
    }
}

std::vector<u8> from_zlib(Bytes packed, u64 size_hint, const std::string& what) {
    z_stream stream{};
    constexpr int either_header = 32;
    inflateInit2(&stream, MAX_WBITS + either_header);
    const Handle<z_stream, inflateEnd> cleanup(&stream);
    return drain(packed, size_hint, what, [&](Bytes in, std::span<u8> out) {
        stream.next_in = in.data();
        stream.avail_in = static_cast<uInt>(in.size());
        stream.next_out = out.data();
        stream.avail_out = static_cast<uInt>(out.size());
        const int status = inflate(&stream, Z_NO_FLUSH);
        return Step{in.size() - stream.avail_in, out.size() - stream.avail_out,
                    status == Z_STREAM_END, status != Z_OK && status != Z_STREAM_END};
    });
}

std::vector<u8> from_xz(Bytes packed, u64 size_hint, const std::string& what) {
    lzma_stream stream = LZMA_STREAM_INIT;
    const bool ready = lzma_stream_decoder(&stream, largest_result, 0) == LZMA_OK;
    const Handle<lzma_stream, lzma_end> cleanup(&stream);
    return drain(packed, size_hint, what, [&](Bytes in, std::span<u8> out) {
        stream.next_in = in.data();
        stream.avail_in = in.size();
        stream.next_out = out.data();
        stream.avail_out = out.size();
        const lzma_ret status = ready ? lzma_code(&stream, LZMA_RUN) : LZMA_MEM_ERROR;
        return Step{in.size() - stream.avail_in, out.size() - stream.avail_out,
                    status == LZMA_STREAM_END, status != LZMA_OK && status != LZMA_STREAM_END};
    });
}

std::vector<u8> from_zstd(Bytes packed, u64 size_hint, const std::string& what) {
    const Handle<ZSTD_DCtx, ZSTD_freeDCtx> context(ZSTD_createDCtx());
    return drain(packed, size_hint, what, [&](Bytes in, std::span<u8> out) {
        ZSTD_inBuffer source{in.data(), in.size(), 0};
        ZSTD_outBuffer sink{out.data(), out.size(), 0};
        const size_t status = ZSTD_decompressStream(context.get(), &sink, &source);
        return Step{source.pos, sink.pos, status == 0 && source.pos == in.size(),
                    ZSTD_isError(status) != 0};
    });
}

} // namespace

std::optional<Compression> compression_of(Bytes file) {
    const std::string_view start = text_of(file);
    if (start.starts_with("\xfd\x37zXZ"))
        return Compression::Xz;
    if (start.starts_with("\x28\xb5\x2f\xfd"))
        return Compression::Zstd;
    if (start.starts_with("\x1f\x8b"))
        return Compression::Gzip;
    return std::nullopt;
}

std::vector<u8> decompress(Bytes packed, Compression kind, u64 size_hint, const std::string& what) {
    const Progress progress("unpacking " + what);
    switch (kind) {
    case Compression::Xz: return from_xz(packed, size_hint, what);
    case Compression::Zstd: return from_zstd(packed, size_hint, what);
    default: return from_zlib(packed, size_hint, what);
    }
}

} // namespace probec
