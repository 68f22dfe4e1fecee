#pragma once

typedef struct PortMutex* sys_mutex_t;
typedef struct PortMailbox* sys_mbox_t;
typedef void* sys_sem_t;
typedef int sys_thread_t;
typedef int sys_prot_t;

#define sys_mbox_valid(mailbox) (*(mailbox) != NULL)
