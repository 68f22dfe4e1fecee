#pragma once

#ifdef __cplusplus
extern "C" {
#endif
__attribute__((noreturn)) void board_panic(const char* why);
unsigned board_random(void);
#ifdef __cplusplus
}
#endif

#define LWIP_PLATFORM_ASSERT(why) board_panic(why)
#define LWIP_PLATFORM_DIAG(what)
#define LWIP_RAND() board_random()
#define LWIP_NO_CTYPE_H 1
