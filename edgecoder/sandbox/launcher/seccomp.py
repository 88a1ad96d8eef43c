"""A system-call filter that allows only what computing needs.

Left out on purpose: sockets, new processes, signals to others, tracing, namespaces, io_uring, hard links,
and changes of a file's mode, owner, times or attributes, which Landlock does not cover. A project's tests get
processes, and as much of the rest as namespaces make harmless.
"""

import os
import struct

# name:x86-64 number:AArch64 number, where it has one
_ALWAYS = """
read:0:63 write:1:64 readv:19:65 writev:20:66 pread64:17:67 pwrite64:18:68 preadv:295:69 pwritev:296:70
lseek:8:62 close:3:57 close_range:436:436 dup:32:23 dup2:33: dup3:292:24 pipe:22: pipe2:293:59 fsync:74:82
fdatasync:75:83 ftruncate:77:46 sendfile:40:71 fadvise64:221:223

stat:4: fstat:5:80 lstat:6: newfstatat:262:79 statx:332:291 fstatfs:138:44 access:21: faccessat:269:48
faccessat2:439:439 readlink:89: readlinkat:267:78 getdents64:217:61 getcwd:79:17 chdir:80:49 fchdir:81:50
umask:95:166 mkdir:83: mkdirat:258:34 rmdir:84: unlink:87: unlinkat:263:35 rename:82: renameat:264:38
renameat2:316:276 symlink:88: symlinkat:266:36

brk:12:214 munmap:11:215 mremap:25:216 mprotect:10:226 madvise:28:233 msync:26:227 membarrier:324:283
pkey_alloc:330:289 pkey_free:331:290 pkey_mprotect:329:288

poll:7: ppoll:271:73 select:23: pselect6:270:72 epoll_create1:291:20 epoll_ctl:233:21 epoll_wait:232:
epoll_pwait:281:22 eventfd2:290:19 sendto:44:206 recvfrom:45:207 shutdown:48:210 getsockname:51:204
getsockopt:55:209

rt_sigaction:13:134 rt_sigprocmask:14:135 rt_sigreturn:15:139 rt_sigsuspend:130:133 rt_sigtimedwait:128:137
sigaltstack:131:132 alarm:37: setitimer:38:103 getitimer:36:102 pause:34: restart_syscall:219:128

futex:202:98 set_robust_list:273:99 set_tid_address:218:96 rseq:334:293 arch_prctl:158: sched_yield:24:124
sched_getaffinity:204:123 sched_getparam:143:121 sched_getscheduler:145:120 getcpu:309:168 execve:59:221
wait4:61:260 exit:60:93 exit_group:231:94

clock_gettime:228:113 clock_getres:229:114 clock_nanosleep:230:115 nanosleep:35:101 gettimeofday:96:169
time:201: times:100:153 getrusage:98:165 getrandom:318:278 uname:63:160 sysinfo:99:179 getrlimit:97:163
capget:125:90 getpid:39:172 getppid:110:173 gettid:186:178 getpgrp:111: getuid:102:174 geteuid:107:175
getgid:104:176 getegid:108:177 getgroups:115:158
"""
_BY_ARGUMENT = """
open:2: openat:257:56 mmap:9:222 clone:56:220 kill:62:129 tgkill:234:131 prlimit64:302:261 prctl:157:167
fcntl:72:25 ioctl:16:29 socketpair:53:199
"""
# A project's tests also get these.
_FOR_PROJECTS = """
fork:57: vfork:58: waitid:247:95 getpgid:121:155 getsid:124:156 flock:73:32 statfs:137:43 getresuid:118:148
getresgid:120:150 getpriority:140:141 rt_sigpending:127:136 copy_file_range:326:285 fallocate:285:47
sendmsg:46:211 recvmsg:47:212 setsockopt:54:208 getpeername:52:205 timer_create:222:107 timer_settime:223:110
timer_delete:226:111 timerfd_create:283:85 timerfd_settime:286:86 epoll_create:213: memfd_create:319:279
getxattr:191:8 lgetxattr:192:9 fgetxattr:193:10 listxattr:194:11 llistxattr:195:12 flistxattr:196:13 mincore:27:232
"""
# Harmless in namespaces. Without them these seem to succeed and do nothing, so that copying a file still works.
_PRETENDED = """
chmod:90: fchmod:91:52 fchmodat:268:53 utime:132: utimes:235: utimensat:280:88 setsid:112:157 setpgid:109:154
"""
# make resets its ids to what they already are when it starts a program. These seem to succeed, and do nothing.
_IGNORED = " setresuid:117:147 setresgid:119:149 "
# Refused as a file system without attributes refuses them. `sed -i` and `cp -p` then use chmod, and do not complain.
_UNSUPPORTED = """
setxattr:188:5 lsetxattr:189:6 fsetxattr:190:7 removexattr:197:14 lremovexattr:198:15 fremovexattr:199:16
"""
_IN_NAMESPACES = """
bind:49:200 listen:50:201 accept:43:202 accept4:288:242 connect:42:203 sendmmsg:307:269 recvmmsg:299:243 link:86:
linkat:265:37 truncate:76:45 mknod:133: mknodat:259:33 inotify_init1:294:26 inotify_add_watch:254:27
inotify_rm_watch:255:28 socket:41:198
"""
_ARCHITECTURES = {"x86_64": (1, 0xC000003E), "aarch64": (2, 0xC00000B7)}

_LOAD, _AND, _JUMP_EQUAL, _JUMP_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _KILL = 0x7FFF0000, 0x80000000
_SUCCESS, _EPERM, _ENOTTY, _ENOSYS, _EOPNOTSUPP = 0x50000, 0x50001, 0x50019, 0x50026, 0x5005F
_FIRST_RECENT_CALL = 424

_O_TRUNC, _O_ACCMODE = 0o1000, 3
_MAP_SHARED, _MAP_ANONYMOUS, _MAP_GROWSDOWN = 0x1, 0x20, 0x100
_CLONE_THREAD, _CLONE_NAMESPACES = 0x10000, 0x7E020000
_AF_UNIX, _AF_INET, _AF_INET6 = 1, 2, 10
_SOCK_STREAM, _SOCK_SEQPACKET = 1, 5
_PR_SET_NAME, _PR_GET_NAME = 15, 16
# Descriptor flags and locks; not F_SETOWN, which sends signals.
_FCNTLS = (0, 1, 2, 3, 4, 5, 6, 7, 1030)
# FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_IOCTLS = (0x541B, 0x5421, 0x5450, 0x5451)
# Opening and setting up a terminal, where the only ones in reach are the sandbox's own. Not TIOCSTI, which types.
_TERMINAL_IOCTLS = (
    *(0x5401, 0x5402, 0x5403, 0x5404, 0x802C542A, 0x402C542B, 0x402C542C, 0x402C542D),  # TCGETS to TCSETSF2
    *(0x5409, 0x540A, 0x540B, 0x5411, 0x5413, 0x5414, 0x5420),  # draining, flushing, the window's size, packet mode
    *(0x540E, 0x540F, 0x5410, 0x5422, 0x5429),  # the controlling terminal and its process group
    *(0x80045430, 0x40045431, 0x5441),  # TIOCGPTN, TIOCSPTLCK, TIOCGPTPEER
)


def _op(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _when(argument: int, values: tuple[int, ...], mask: int = 0xFFFFFFFF, otherwise: int = _EPERM) -> bytes:
    """Allow the call if the argument's masked low word is one of the values."""
    tests = b"".join(_op(_JUMP_EQUAL, value, len(values) - at) for at, value in enumerate(values))
    return _op(_LOAD, 16 + 8 * argument) + _op(_AND, mask) + tests + _op(_RETURN, otherwise) + _op(_RETURN, _ALLOW)


def build(own_pid: int) -> bytes:
    """The filter, as classic BPF. `own_pid` is the program's id as the program sees it."""
    return _assemble(_ALWAYS + _BY_ARGUMENT, _conditions(own_pid))


def for_project(has_namespaces: bool, holds_signals: bool) -> bytes:
    conditions = _conditions(os.getpid())
    del conditions["mmap"]
    conditions["clone"] = _when(0, (0,), _CLONE_NAMESPACES)
    conditions["socket"] = _when(0, (_AF_UNIX, _AF_INET, _AF_INET6))
    conditions["setresuid"] = conditions["setresgid"] = _op(_RETURN, _SUCCESS)
    conditions |= {entry.partition(":")[0]: _op(_RETURN, _EOPNOTSUPP) for entry in _UNSUPPORTED.split()}
    if holds_signals:
        del conditions["kill"], conditions["tgkill"]
    if has_namespaces:
        del conditions["socketpair"]
        conditions["ioctl"] = _when(1, (*_IOCTLS, *_TERMINAL_IOCTLS), otherwise=_ENOTTY)
    else:
        # Rust starts a process through such a pair. Like a stream, it can send only to its other end.
        conditions["socketpair"] = _when(1, (_SOCK_STREAM, _SOCK_SEQPACKET), 0xF)
        conditions |= {entry.partition(":")[0]: _op(_RETURN, _SUCCESS) for entry in _PRETENDED.split()}
    calls = _ALWAYS + _BY_ARGUMENT + _FOR_PROJECTS + _PRETENDED + _IGNORED + _UNSUPPORTED
    return _assemble(calls + _IN_NAMESPACES if has_namespaces else calls, conditions)


def _conditions(own_pid: int) -> dict[str, bytes]:
    # Before Linux 6.2, Landlock lets a read-only open truncate.
    opens = (0, 1, 2, _O_TRUNC | 1, _O_TRUNC | 2)
    return {
        "open": _when(1, opens, _O_TRUNC | _O_ACCMODE),
        "openat": _when(2, opens, _O_TRUNC | _O_ACCMODE),
        # Shared anonymous memory and stacks are not counted against RLIMIT_DATA.
        "mmap": _when(3, (0, _MAP_SHARED, _MAP_ANONYMOUS), _MAP_SHARED | _MAP_ANONYMOUS | _MAP_GROWSDOWN),
        "clone": _when(0, (_CLONE_THREAD,), _CLONE_THREAD),
        "kill": _when(0, (own_pid,)),
        "tgkill": _when(0, (own_pid,)),
        "prlimit64": _when(0, (0,)),
        "prctl": _when(0, (_PR_SET_NAME, _PR_GET_NAME)),
        "fcntl": _when(1, _FCNTLS),
        "ioctl": _when(1, _IOCTLS, otherwise=_ENOTTY),
        # asyncio needs a pair. A datagram pair could be pointed at a socket outside.
        "socketpair": _when(1, (_SOCK_STREAM,), 0xF),
    }


def _assemble(calls: str, conditions: dict[str, bytes]) -> bytes:
    machine = os.uname().machine
    if machine not in _ARCHITECTURES:
        raise OSError(f"there is no system-call filter for {machine}")
    column, architecture = _ARCHITECTURES[machine]
    program = _op(_LOAD, 4) + _op(_JUMP_EQUAL, architecture, 1) + _op(_RETURN, _KILL) + _op(_LOAD, 0)
    for entry in calls.split():
        fields = entry.split(":")
        if fields[column]:
            verdict = conditions.get(fields[0], _op(_RETURN, _ALLOW))
            program += _op(_JUMP_EQUAL, int(fields[column]), 0, len(verdict) // 8) + verdict
    # Recent calls such as clone3 look absent, so that the C library falls back to ones we can inspect.
    return program + _op(_JUMP_AT_LEAST, _FIRST_RECENT_CALL, 1) + _op(_RETURN, _EPERM) + _op(_RETURN, _ENOSYS)
