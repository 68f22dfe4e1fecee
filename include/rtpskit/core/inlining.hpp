#pragma once

// Hints on inlining, where the compiler's own choice costs time or flash.

/// `RTPSKIT_HOT` marks a function on the path of every sample. All that it calls is inlined, unless the build
/// is for size or for debugging: compilers stop inlining long before the field readers and writers are gone.
/// `RTPSKIT_HOT_INLINE` marks a small one that is itself inlined then, even in a large program.
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#define RTPSKIT_HOT [[gnu::flatten]]
#define RTPSKIT_HOT_INLINE [[gnu::always_inline]]
#else
#define RTPSKIT_HOT
#define RTPSKIT_HOT_INLINE
#endif

/// In a build for size, `RTPSKIT_SHARED` keeps one copy of a function that g++ would inline at a loss, and
/// `RTPSKIT_INLINE` inlines one whose call costs more than its body, or hides constants from it.
#ifdef __OPTIMIZE_SIZE__
#define RTPSKIT_SHARED [[gnu::noinline]]
#define RTPSKIT_INLINE [[gnu::always_inline]]
#else
#define RTPSKIT_SHARED
#define RTPSKIT_INLINE
#endif
