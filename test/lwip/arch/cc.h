#pragma once

#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif
void port_lock_core(void);
void port_unlock_core(void);
void port_check_core_locked(void);
/// How often the check has failed since this was last called.
int port_take_violations(void);
#ifdef __cplusplus
}
#endif

#define LWIP_RAND() ((u32_t)rand())
#define LWIP_DONT_PROVIDE_BYTEORDER_FUNCTIONS
