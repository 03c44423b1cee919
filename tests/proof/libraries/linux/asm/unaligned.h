/* What Linux's compressors need of this header, on a little-endian processor. */
#define get_unaligned(pointer)                                                                     \
    (((struct __attribute__((packed)) { __typeof__(*(pointer)) it; }*)(pointer))->it)
#define put_unaligned(value, pointer) (void)(get_unaligned(pointer) = (value))
#define get_unaligned_le16(pointer) get_unaligned((u16*)(pointer))
#define get_unaligned_le32(pointer) get_unaligned((u32*)(pointer))
#define put_unaligned_le16(value, pointer) put_unaligned(value, (u16*)(pointer))
#define put_unaligned_le32(value, pointer) put_unaligned(value, (u32*)(pointer))
